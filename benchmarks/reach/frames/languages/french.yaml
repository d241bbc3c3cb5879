locale: fr_FR
dates: ["%d/%m/%Y", "%Y-%m-%d"]
labels:
  given: [prénom]
  family: [nom, nom de famille]
  full: [nom complet, nom du client]
  birth: [date de naissance, né le]
  street: [adresse, rue, adresse postale]
  phone: [téléphone, portable]
  city: [ville]
  row: [id]
  status: [statut]
  total: [solde]
ids:
  numéro de sécurité sociale, NIR: "{{ssn}}"
  numéro de passeport: "{digit:2}{upper:2}{digit:5}"
  numéro fiscal: "{digit:13}"
  permis de conduire, numéro de compte: "{digit:11-12}"
sentences: ["LABEL : «id»", "Mon LABEL est «id».", "Dossier reçu, LABEL «id», à vérifier."]
