password: [contraseña, contrasenia]
secret: [clave, secreto]
person: [apellido, apellidos, nombre completo, nombre de pila, primer nombre, segundo nombre, nombres y apellidos,
  nombre y apellido, persona de contacto]
name: [nombre, nombres]
street: [calle, domicilio, dirección postal, dirección de envío, dirección de facturación]
address: [dirección]
birth: [fecha de nacimiento, fecha nacimiento, fecha nac, nacimiento, cumpleaños, f nacimiento, f nac, fecha de nac]
id: [pasaporte, dni, nie, nif, curp, cuit, cuil, rut, cédula, documento de identidad, documento identidad,
  número de documento, número de identificación, identificación fiscal, seguridad social, nss, licencia de conducir,
  permiso de conducir, carnet de conducir, carné de conducir, número de cuenta, número cuenta, cuenta bancaria, clabe,
  identificación, carnet de identidad, número de licencia, núm cuenta, nro cuenta, nro documento, núm documento,
  n de cuenta, ruc, nit, cif]
phone: [teléfono, móvil, celular, tfno, tlf, telf, telefónico, telefónica, cel, número de contacto]
detail: [correo, correo electrónico, nacionalidad, salario]
trait: [edad, sexo, género]
people: [cliente, paciente, empleado, destinatario, titular, contacto]
fillers: [del, y, fijo, paterno, materno, casa, trabajo, núm, nro, particular, suyo, personal, principal, ella,
  tu, su, aquí]
prepositions: [para]
links: [es, el]
other_before: [lugar de]
stand_ins: [desconocido, ninguno]
