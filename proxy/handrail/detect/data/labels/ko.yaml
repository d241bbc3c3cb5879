password: [비밀번호]
phone: [전화, 휴대폰, 핸드폰, 연락처, 팩스]
fillers: [번호]
links: [는, 은]
