locale: pl_PL
dates: ["%d.%m.%Y", "%Y-%m-%d"]
labels:
  given: [imię]
  family: [nazwisko]
  full: [imię i nazwisko]
  birth: [data urodzenia]
  street: [adres, ulica, adres zamieszkania]
  phone: [telefon, numer telefonu]
  city: [miasto]
  row: [lp]
  status: [status]
  total: [kwota]
ids:
  PESEL, numer PESEL: "{{ssn}}"
  NIP: "{{nip}}"
  numer dowodu: "{{identity_card_number}}"
  numer paszportu: "{upper:2}{digit:7}"
sentences: ["LABEL: «id»", "Mój LABEL to «id».", "Klient podał LABEL «id» przy rejestracji."]
