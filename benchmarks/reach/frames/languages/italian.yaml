locale: it_IT
dates: ["%d/%m/%Y", "%Y-%m-%d"]
# Faker keeps its Italian cities in an order that changes from run to run.
shapes: {city: "{Roma|Milano|Torino|Reggio Emilia|Bari}"}
labels:
  given: [nome]
  family: [cognome]
  full: [nome completo, nominativo, nome e cognome]
  birth: [data di nascita, data nascita]
  street: [indirizzo, via]
  phone: [telefono, cellulare]
  city: [città]
  row: [id]
  status: [stato]
  total: [importo]
ids:
  codice fiscale: "{{ssn}}"
  carta d'identità: "{{cie}}"
  passaporto, numero di passaporto: "Y{upper:1}{digit:7}"
  patente: "{upper:2}{digit:7}{upper:1}"
sentences: ["LABEL: «id»", "Ho inserito LABEL «id» nel modulo.", "LABEL n. «id»"]
