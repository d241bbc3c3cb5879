locale: zh_CN
dates: ["%Y-%m-%d", "%Y年%-m月%-d日", "%Y/%m/%d"]
shapes: {full: "{{last_name}}{{first_name}}", street: "{{city}}{{street_name}}{nonzero:2}号"}
labels:
  given: [名, 名字]
  family: [姓, 姓氏]
  full: [姓名, 客户姓名, 联系人, 收件人]
  birth: [出生日期, 生日]
  street: [地址, 住址, 收货地址, 家庭住址]
  phone: [电话, 手机号, 联系电话]
  city: [城市]
  row: [编号]
  status: [状态]
  total: [余额]
ids:
  身份证号, 身份证号码, 证件号码: "{{ssn}}"
  护照号, 护照号码: "E{digit:8}"
  银行账号: "62{digit:17}"
  税号: "91{digit:6}MA{uppernum:8}"
sentences: ["LABEL：«id»", "我的LABEL是«id»，请核对。", "客户LABEL«id»已登记"]
