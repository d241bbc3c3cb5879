password: [parola d'ordine]
secret: [chiave api, chiave segreta, segreto]
person: [cognome, nome completo, nominativo, nome di battesimo, nome e cognome, referente]
name: [nome]
street: [indirizzo di residenza, indirizzo di spedizione, indirizzo di fatturazione, domicilio fiscale,
  indirizzo di casa]
address: [indirizzo, residenza, via]
birth: [data di nascita, data nascita, nascita, nato il, nata il, compleanno, data di nasc]
id: [passaporto, codice fiscale, cod fiscale, carta d'identità, carta di identità, carta identità,
  documento d'identità, numero documento, partita iva, patente, tessera sanitaria, numero di conto, numero conto,
  conto corrente, conto bancario, cf, c f, cod fisc, p iva, documento di identità, n documento, n conto,
  numero di documento, numero patente]
phone: [cellulare, telefonino, recapito]
detail: [posta elettronica, indirizzo email, nazionalità]
trait: [età, sesso]
people: [paziente, dipendente, intestatario, contatto]
fillers: [di, guida, fisso, ufficio, num, suo, sua, lavoro, civico, abitazione, tua, qui]
links: [è, il]
other_before: [luogo di]
stand_ins: [sconosciuto, nessuno]
