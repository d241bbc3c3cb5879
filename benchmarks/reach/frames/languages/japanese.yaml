locale: ja_JP
dates: ["%Y/%m/%d", "%Y年%-m月%-d日", "%Y-%m-%d"]
shapes: {full: "{{last_name}} {{first_name}}", street: "{{prefecture}}{{city}}{{town}}{{chome}}{{ban}}{{gou}}"}
labels:
  given: [名]
  family: [姓, 名字]
  full: [氏名, 名前, お名前, 顧客名]
  birth: [生年月日, 誕生日]
  street: [住所, ご住所]
  phone: [電話番号, 携帯]
  city: [市区町村]
  row: [番号]
  status: [状態]
  total: [金額]
ids:
  マイナンバー, 個人番号: "{digit:4} {digit:4} {digit:4}"
  パスポート番号, 旅券番号: "T{upper:1}{digit:7}"
  運転免許証番号: "{digit:12}"
  口座番号: "{digit:7}"
sentences: ["LABEL：«id»", "私のLABELは«id»です。", "LABEL «id» を確認しました。"]
