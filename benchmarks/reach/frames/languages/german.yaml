locale: de_DE
dates: ["%d.%m.%Y", "%Y-%m-%d"]
labels:
  given: [Vorname]
  family: [Nachname, Familienname]
  full: [Name, Kundenname, Ansprechpartner]
  birth: [Geburtsdatum, Geburtstag, geboren am]
  street: [Straße, Anschrift, Adresse, Straße und Hausnummer]
  phone: [Telefon, Handy, Telefonnummer]
  city: [Ort]
  row: [Nr]
  status: [Status]
  total: [Umsatz]
ids:
  Steuer-ID, Steuernummer: "{nonzero:1}{digit:10}"
  Personalausweisnummer, Ausweisnummer, Reisepassnummer: "{L|C}{digit:2}{X|T}{digit:2}{H|K}{digit:2}"
  Sozialversicherungsnummer: "{{rvnr}}"
  Kontonummer: "{digit:10}"
sentences: ["LABEL: «id»", "Meine LABEL lautet «id».", "Bitte die LABEL «id» eintragen."]
