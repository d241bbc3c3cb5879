password: [비밀번호]
phone: [전화, 휴대폰, 핸드폰, 연락처, 팩스, 연락 번호, 모바일, 휴대 번호]
fillers: [번호]
links: [는, 은]
