password: [şifre]
phone: [cep, faks, irtibat, iletişim numarası]
fillers: [numarası, numara, numaram]
