locale: en_US
dates: ["%Y-%m-%d", "%m/%d/%Y", "%d %b %Y", "%B %-d, %Y"]
labels:
  given: [first name, given name, forename]
  family: [last name, surname, family name]
  full: [name, full name, customer name, contact name]
  birth: [date of birth, DOB, birth date, birthday]
  street: [address, street, street address, address line 1, shipping address]
  phone: [phone, mobile, phone number, telephone]
  city: [city]
  row: [id, customer id]
  status: [status]
  total: [balance]
ids:
  SSN, social security number: "{{ssn}}"
  passport number, passport no: "{{passport_number}}"
  driver's license, driving licence number: "{upper:1}{digit:7-12}"
  tax ID, TIN: "{{ein}}"
  national insurance number: "{AB|JG|NP} {digit:2} {digit:2} {digit:2} {A|C}"
  national ID, ID number: "{nonzero:1}{digit:8-11}"
  bank account number, account number: "{digit:8-12}"
sentences: ["LABEL: «id»", "My LABEL is «id», please update the file.", "Checked LABEL «id» at the desk."]
