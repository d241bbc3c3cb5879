password: [hasło]
secret: [klucz api, sekret]
person: [imię, imiona, nazwisko, osoba kontaktowa, nazwiska]
street: [ulica, adres zamieszkania, adres zameldowania, adres korespondencyjny, adres dostawy, miejsce zamieszkania,
  adres do korespondencji, adres wysyłki]
birth: [data urodzenia, data ur, urodziny, urodzony, urodzona, data urodzin, dzień urodzenia]
id: [paszport, paszportu, pesel, nip, dowód osobisty, dowodu osobistego, numer dowodu, nr dowodu, prawo jazdy,
  prawa jazdy, numer konta, nr konta, numer rachunku, nr rachunku, konto bankowe, rachunek bankowy, dowód, dowodu,
  numer identyfikacji podatkowej, numer dokumentu, nr dokumentu, regon]
phone: [telefonu, komórka, komórkowy, komórki, telefoniczny, numer kontaktowy, nr kontaktowy, kom]
detail: [adres e mail, obywatelstwo]
trait: [wiek, płeć]
people: [klient, klienta, pacjent, pacjenta, pracownik, pracownika, odbiorca, odbiorcy]
fillers: [numer, i, kontaktowy, domowy, domu, służbowy, stacjonarny, kom, komórkowego, bankowego, seria, rodowe,
  lokalu, jego, jej, główny, twoje]
prepositions: [dla]
links: [jest]
stand_ins: [brak, nieznany]
