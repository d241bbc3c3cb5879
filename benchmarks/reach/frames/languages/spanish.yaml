locale: es_ES
dates: ["%d/%m/%Y", "%Y-%m-%d"]
labels:
  given: [nombre]
  family: [apellido, apellidos]
  full: [nombre completo, nombre y apellidos]
  birth: [fecha de nacimiento, fecha nacimiento]
  street: [dirección, domicilio, calle]
  phone: [teléfono, móvil]
  city: [ciudad]
  row: [id]
  status: [estado]
  total: [saldo]
ids:
  DNI, NIF: "{{nif}}"
  NIE: "{{nie}}"
  pasaporte, número de pasaporte: "{upper:3}{digit:6}"
  número de cuenta: "{digit:4} {digit:4} {digit:2} {digit:10}"
sentences: ["LABEL: «id»", "Mi LABEL es «id».", "El cliente, con LABEL «id», pide la baja."]
