password: [lösenord]
phone: [tfn nr, telnr]
links: [är]
