password: [lösenord]
phone: [tfn nr, telnr, mobilnr, kontaktnummer]
links: [är]
