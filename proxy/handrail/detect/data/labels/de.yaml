password: [passwort, kennwort]
secret: [api schlüssel, geheimnis, zugangsdaten]
person: [vorname, vornamen, nachname, familienname, zuname, geburtsname, vollständiger name, voller name,
  ansprechpartner, kontoinhaber, rufname, beiname, mädchenname, kontaktperson, kontoinhaberin]
street: [straße, anschrift, wohnadresse, lieferadresse, rechnungsadresse, postadresse, wohnanschrift, hausanschrift,
  privatadresse]
address: [adresse, wohnsitz]
birth: [geburtsdatum, geburtstag, geb datum, geboren am, geboren, geb]
id: [reisepass, pass nummer, pass nr, personalausweis, ausweis, steuer id, steuer nummer, steuer nr,
  steuer identifikationsnummer, steuerliche identifikationsnummer, identifikationsnummer, id nr, ust id nr,
  führerschein, sozialversicherungsnummer, sv nummer, rentenversicherungsnummer, versichertennummer, konto nummer,
  konto nr, bankkonto, ahv nummer, ahv nr, personalausweis nr, steuer ident, steueridentnummer, rentenversicherung,
  krankenversichertennummer, sozialversicherung, perso, ausweis nr, fahrerlaubnis]
phone: [telefon, handy, mobil, mobiltelefon, mobilfunk, rufnummer, festnetz, durchwahl, natel, telefonisch, mobilnr]
detail: [e mail adresse, gehalt, staatsangehörigkeit, beruf]
trait: [alter, geschlecht]
people: [kunde, kunden, mitarbeiter, empfänger, patienten, kundin, mitglied, mieter, versicherter]
fillers: [nummer, und, hausnummer, privat, geschäftlich, dienstlich, sein, seine, ihr, ihre, meine, büro, arbeit,
  dein, hier]
endings: [nummer]
prepositions: [für, des, von]
links: [ist, lautet]
stand_ins: [unbekannt, keine, kein, geheim]
joined: [passwort, kennwort, telefon, anschrift, adresse]
