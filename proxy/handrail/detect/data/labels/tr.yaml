password: [şifre]
phone: [cep, faks]
fillers: [numarası, numara, numaram]
