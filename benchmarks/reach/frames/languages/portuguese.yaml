locale: pt_BR
dates: ["%d/%m/%Y", "%Y-%m-%d"]
labels:
  given: [nome, primeiro nome]
  family: [sobrenome, apelido]
  full: [nome completo, nome do cliente]
  birth: [data de nascimento, nascimento]
  street: [endereço, morada, logradouro]
  phone: [telefone, celular]
  city: [cidade]
  row: [id]
  status: [situação]
  total: [valor]
ids:
  CPF: "{{cpf}}"
  RG: "{{rg}}"
  passaporte: "{upper:2}{digit:6}"
  CNH, número da conta: "{digit:11}"
sentences: ["LABEL: «id»", "O meu LABEL é «id».", "Cliente com LABEL «id» pediu a segunda via."]
