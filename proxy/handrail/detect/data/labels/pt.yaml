password: [senha, palavra passe]
secret: [chave api, chave de api, chave secreta, segredo]
person: [sobrenome, apelido, primeiro nome, último nome, nome próprio, nome de família, nome social, nome do meio,
  apelidos]
street: [rua, logradouro, morada, endereço residencial, endereço de entrega]
address: [endereço]
birth: [data de nascimento, data nascimento, data nasc, dt nascimento, nascimento, aniversário, dt nasc, data de nasc]
id: [passaporte, cpf, cnpj, rg, cnh, carteira de identidade, documento de identidade, identidade, cartão de cidadão,
  carteira de motorista, carta de condução, contribuinte, número da conta, número de conta, conta bancária,
  conta corrente, bilhete de identidade, registro geral, habilitação, identificação fiscal, número do documento,
  título de eleitor, niss, nib, segurança social]
phone: [telefone, telemóvel, fone, tlm, telem]
detail: [nacionalidade]
trait: [idade]
people: [funcionário, contato]
fillers: [do, da, fixo, residencial, comercial, dele, dela, pessoal, trabalho]
links: [é, o]
other_before: [local de]
stand_ins: [desconhecido, nenhum]
