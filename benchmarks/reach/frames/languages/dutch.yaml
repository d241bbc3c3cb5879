locale: nl_NL
dates: ["%d-%m-%Y", "%Y-%m-%d"]
labels:
  given: [voornaam]
  family: [achternaam, familienaam]
  full: [naam, volledige naam]
  birth: [geboortedatum]
  street: [adres, straat]
  phone: [telefoon, telefoonnummer, mobiel]
  city: [woonplaats]
  row: [nr]
  status: [status]
  total: [bedrag]
ids:
  BSN, burgerservicenummer: "{{ssn}}"
  paspoortnummer: "N{upper:1}{uppernum:2}{digit:5}"
  rijbewijsnummer, rekeningnummer: "{digit:10}"
sentences: ["LABEL: «id»", "Mijn LABEL is «id».", "Graag LABEL «id» controleren."]
