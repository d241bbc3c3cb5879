password: [wachtwoord]
secret: [api sleutel]
person: [voornaam, voornamen, achternaam, familienaam, volledige naam, roepnaam, contactpersoon, geslachtsnaam,
  geboortenaam, meisjesnaam]
name: [naam]
street: [straat, straatnaam, woonadres, postadres, factuuradres, afleveradres, bezorgadres, huisadres]
address: [adres]
birth: [geboortedatum, geboortedag, verjaardag, geboren op, geb dat, geboorte, geboortedat]
id: [paspoort, bsn, burgerservicenummer, sofinummer, rijksregisternummer, identiteitskaart, identiteitsbewijs,
  id nummer, rijbewijs, rekeningnummer, bankrekening, btw nummer, fiscaal nummer, documentnummer, id kaart,
  rekening nr, persoonsnummer, fiscaalnummer]
phone: [telefoon, mobiel, mobiele, gsm]
detail: [e mailadres, nationaliteit]
trait: [leeftijd, geslacht]
people: [klant, medewerker, ontvanger]
fillers: [huisnummer, thuis, werk, vast, privé, zakelijk, en, uw, jouw]
prepositions: [voor, van]
stand_ins: [onbekend, geen]
endings: [naam]
