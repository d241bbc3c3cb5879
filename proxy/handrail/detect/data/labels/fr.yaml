password: [mot de passe, mdp]
secret: [clé api, clé secrète, clé d'api, jeton]
person: [prénom, prénoms, nom de famille, nom famille, nom complet, nom de naissance, nom d'usage, nom et prénom,
  nom du client, nom client, patronyme, nom de jeune fille, deuxième prénom]
name: [nom]
street: [rue, adresse postale, adresse de livraison, adresse de facturation, voie, adresse personnelle,
  adresse du domicile]
address: [domicile]
birth: [date de naissance, date naissance, naissance, né le, née le, né e le, anniversaire, date de naiss, date naiss,
  ddn]
id: [passeport, carte d'identité, carte identité, carte nationale d'identité, pièce d'identité, numéro d'identité, cni,
  sécurité sociale, numéro de sécu, nir, numéro fiscal, identifiant fiscal, permis de conduire, permis conduire,
  numéro de permis, numéro permis, numéro de compte, numéro compte, compte bancaire, rib, numéro d'identification,
  numéro insee, numéro national, assurance sociale, carte vitale, titre de séjour, n de compte, n fiscal, sécu,
  num fiscal, permis]
phone: [téléphone, portable, téléphonique, télécopie, ligne directe]
detail: [courriel, adresse e mail, adresse mail, nationalité]
trait: [sexe]
people: [salarié, employé, destinataire, titulaire]
fillers: [numéro, de, du, d, fixe, et, bureau, pro, perso, professionnel, personnel, principal, son, mon,
  votre, ton, ici]
prepositions: [pour]
links: [est, le]
other_before: [lieu de]
stand_ins: [inconnu, aucun]
