version: 1
database: postgresql://handrail@db.example/handrail
secret: a secret for the sample
history: {keep: 7d}
admins:
  - {name: on-call, key: key-of-on-call, role: approver}
teams:
  support:
    models: [small, "claude-*"]
    stages:
      - {use: budget, tokens: 500, window: month, per: team}
keys:
  - {name: support-bot, key: key-of-support, team: support, models: [small], expires: 2027-06-30}
stages:
  - {use: deny, when: 'key.team == "" && route == "embeddings"', message: Ask for a team key.}
