# Tables of things: each column's label and shape.
products:
  name: "{Oak|Harper|Nordic|Victoria|Steel} {Desk|Lamp|Chair|Kettle}"
  sku: "{upper:3}-{digit:5}"
  ean: "40{digit:11}"
  price: "{nonzero:1-3}.{digit:2}"
  stock: "{nonzero:1-3}"
files:
  file name: "{report|index|passwords|main}_{digit:2}.{pdf|ts|md}"
  size: "{nonzero:4-10}"
  modified: "202{0|3|5}-0{nonzero:1}-1{digit:1} 1{digit:1}:3{digit:1}"
  sha256: "{hex:64}"
  key: "uploads/{uuid}"
packages:
  name: "{requests|django|jsonwebtoken|passport|lodash|tokenizers}"
  version: "{digit:1}.{nonzero:1-2}.{digit:1}"
  license: "{MIT|Apache-2.0|BSD-3-Clause}"
  downloads: "{nonzero:5-10}"
  release date: "201{digit:1}-0{nonzero:1}-2{0|4|8}"
orders:
  order number: "{nonzero:3}-{digit:7}-{digit:7}"
  customer id: "{nonzero:6}"
  tracking number: "1Z{uppernum:6}{digit:10}"
  created: "17{digit:8}"
  tax: "{nonzero:2}.{digit:2}"
  status: "{paid|shipped|returned}"
hosts:
  name: "{web|db|cache}-{digit:2}"
  address: "10.{nonzero:1}.{nonzero:2}.{nonzero:2}"
  port: "{nonzero:4}"
  instance id: "i-0{hex:16}"
usage:
  model name: "{small|large}-v{nonzero:1}"
  tokens: "{nonzero:4-7}"
  mobile share: "0.{digit:3}"
  request id: "req_{alnum:24}"
artikel:
  Name: "{Schraube|Mutter|Winkel} M{nonzero:1}"
  Artikelnummer: "{nonzero:4}.{digit:4}"
  Preis: "{nonzero:2},{digit:2}"
  Lieferdatum: "1{digit:1}.0{nonzero:1}.2025"
商品:
  名称: "{保温杯|台灯|手机壳|键盘}"
  订单号: "2025{digit:12}"
  金额: "{nonzero:3-6}"
  数量: "{nonzero:1}"
