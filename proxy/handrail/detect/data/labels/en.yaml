# What the lists mean is in docs/internals/data-files.md. Write each label once, in lower case, with spaces between its words.
password: [password, passwords, passwd, passphrase, pass phrase, passcode, pass, pwd, pw, pswd, psw, passw, psk,
  dbpass, dbpwd, dbpw, rootpw, bindpw, rootpass, adminpass, userpass, sshpass, storepass, keypass, srcstorepass,
  deststorepass, requirepass, masterauth, rediscli auth, bind credentials, pre shared key, mnemonic phrase,
  seed phrase, recovery phrase, client secret, app secret, api secret, jwt secret, shared secret, session secret,
  signing secret, webhook secret, consumer secret, cookie secret, erlang cookie, secret key, secret access key,
  access key secret, authtok]
secret: [secret, secrets, token, credential, credentials, creds, auth, authorization, bearer, jwt, pat, pin, pin code,
  api key, api keys, access key, account key, app key, application key, auth key, admin key, client key, deploy key,
  encryption key, hmac key, license key, licence key, master key, private key, recovery key, recovery code,
  service key, signing key, subscription key, unseal key, write key, wifi key, key data, key material, api tokens,
  access tokens, auth tokens, access code, pepper]
key: [key, salt, sig, sessionid, jsessionid, phpsessid]
person: [first names, last names, surnames, first name, last name, given name, given names, family name, middle name,
  full name, surname, forename, fname, lname, maiden name, birth name, legal name, real name, preferred name,
  name first, name last, name on card, cardholder, card holder, account holder, next of kin, contact person,
  emergency contact, passenger, nickname, other names, attention of, contact name]
name: [name, names, display name, user name]
street: [street, street name, street address, address line, addr line, home address, postal address, mailing address,
  shipping address, billing address, delivery address, residential address, house address, physical address,
  permanent address, current address, street line, address lines]
address: [address, addresses, addr, residence, ship to]
birth: [date of birth, birth date, birth day, birth dt, dob, d o b, bday, born, birth, date birth, birthdate,
  date born, birthdays]
id: [passport, national id, national identity, national identification, national insurance, national number, ni number,
  ni no, nino, id number, id no, id card, identity number, identity card, identification number, personal id,
  citizen id, government id, govt id, gov id, resident id, social insurance, sin number, tax id, tax number, tax no,
  tax identification, tax file number, tax reference, taxpayer id, taxpayer number, tin, itin, ein, tfn, utr, vat id,
  vat number, vat no, driver license, driver licence, drivers license, drivers licence, driver's license,
  driver's licence, driving license, driving licence, license number, licence number, license no, licence no,
  dl number, dl no, bank account, bank acct, account number, account no, account num, acct number, acct no, acct num,
  bban, aadhaar, aadhar, pan number, pan card, nric, hkid, nhs number, medicare number, identity document, id document,
  travel document, social id, fiscal code, tax code, tax ref, tax num, id num, drivers lic, driver lic, drivers permit,
  bank number, emirates id, voter id, green card, alien number, national code, personal number, personal code,
  sin, dl num]
ssn: [ssn, social security]
card: [card number, card no, credit card, debit card, cc number]
phone: [homephone, workphone, officephone, phone, phones, telephone, cellphone, mobile, cell, tel, fax, telefax, whatsapp, msisdn, landline, mob,
  contact number, contact no, ph no, phone num, cellular, handphone, contact tel, callback number, phonenumbers,
  mobiles]
detail: [email, e mail, emails, mail, email address, e mail address, salary, nationality, marital status, occupation,
  iban]
trait: [age, gender, sex]
# A number under one of these is no phone number and no card, whatever its shape.
goods: [sku, ean, upc, gtin, isbn, barcode, mpn, part number, part no, item number, item no, article number,
  model number, model no, serial number, serial no, catalog number, product code, product id, tracking number,
  tracking no, order id, order number, order no, invoice number, invoice no, file size, size bytes, content length]
other: [i phone]  # It holds a label, and is none.

# Whose name it is. Alone, such a word counts as a bare `name` does.
people: [customer, patient, employee, student, person, recipient, guest, applicant, candidate, beneficiary, buyer,
  contact, spouse, mother, father, guardian, traveler, traveller, policyholder, insured, cust, emp, billing,
  shipping, tenant, resident, subscriber, attendee, visitor, borrower, payee, donor, witness, lead]
# What may follow a label and leave its sense as it is.
fillers: [as, number, numbers, num, no, nr, nbr, n, s, e, home, work, office, business, personal, private, primary,
  secondary, main, alt, alternate, other, old, new, current, default, your, my, the, optional, required, raw, full,
  line, value, val, str, string, text, plain, list, user, member, client, owner, sender, display, account, prod,
  production, staging, stage, dev, test, live, base, b, hex, confirm, confirmation, again, repeat, national,
  international, intl, formatted, dd, mm, yyyy, cn, zh, en, kana, his, her, their, daytime, evening, day, night,
  direct, emergency, backup, preferred, legal, card, document, doc, wife, iso]
# Labels that count at the end of a longer word too, as in PGPASSWORD.
joined: [password, passwd, secret, token, api key, access key]
# What may be written as one word with the label before it.
endings: [number, numbers, num, no, nr, line, name, phone, address]
# Labels that code is full of. Beside them, and beside those of `key`, `name`, `address` and `people`, a value must
# start with a capital or have a digit.
frequent: [pin, pat, auth, cell, born, birth]
# What follows one of these says whose it is: "password for the staging server".
prepositions: [for, of, on]
# What stands between a label and its value in a sentence.
links: [is, was, are, be, to, as, now, set, has, been, will, should, changed, still, just, same]
# The keys inside a labelled object that hold its value: {"name": {"first": …}}.
parts: [value, default, number, num, no, date, text, line, lines, formatted, full, raw, national, international, e,
  home, work, primary]
name_parts: [first, last, given, family, middle]
# These give a label another sense when they stand before it,
other_before: [sort, primary, foreign, partition, range, cache, public, pub, site, object, storage, idempotency,
  routing, row, group, lookup, index, unique, hash, host, page, next, continuation, pagination, cursor, sync, resume,
  cancel, cancellation, max, min, num, bos, eos, pad, unk, sep, cls, mask, stop, start, end, special, first, second,
  last, render, order, product, invoice, item, transaction, ticket, publishable, issue, project, dedup, gpg, existing,
  translation]
# and these when they stand after it.
other_after: [file, filename, path, dir, directory, location, url, uri, endpoint, host, port, id, ids, arn, ref, type,
  kind, mode, method, format, length, len, size, count, limit, min, max, policy, pattern, regex, re, field, header,
  param, prompt, label, hint, placeholder, message, msg, error, ttl, timeout, expiry, expires, expiration, lifetime,
  at, date, time, version, algorithm, alg, enabled, env, var, variable, prefix, suffix, command, cmd, class, provider,
  manager, store, scheme, usage, chars, characters, alphabet, encoding, encryption, index, rate, fingerprint, audience,
  issuer, scope, domain, user, username, name, status, style, color, template, selector, source, column, py, js, ts,
  go, md, txt, csv, log, pdf, png, zip]
# After one of these, `password` labels the text of a button or a message.
actions: [show, hide, forgot, forgotten, enter, invalid, wrong, incorrect, toggle, label, placeholder]
# Beside a column with one of these headers, `mobile` is a kind of device.
devices: [desktop, tablet, laptop, pc, web, android, ios]

# Values that stand in for a real one, or name a type.
stand_ins: [changeme, change me, changeit, changethis, change this, replace me, replace this, placeholder, example,
  sample, dummy, fake, test, testing, todo, tbd, fixme, redacted, hidden, masked, removed, omitted, sensitive,
  filtered, foo, bar, baz, foobar, none, null, nil, nan, n a, undefined, unknown, empty, blank, not set, unset,
  missing, invalid, incorrect, wrong, expired, required, optional, default, true, false, yes, no, on, off, enabled,
  disabled, auto, ask, prompt, stdin, ok, failed, passed, anonymous, str, string, text, varchar, nvarchar, char,
  character varying, int, integer, bigint, number, bool, boolean, bytes, any, object, date, datetime, secret str,
  secure string, value, type, description, company, city, state, country, title, status, submit, login, username,
  notes]
# Words that show a sentence, such as a description or a message.
prose: [the, this, that, your, our, is, are, was, be, must, should, not, please, enter, of, for, with, and, or, if,
  when, cannot, required, invalid, used, user's]
