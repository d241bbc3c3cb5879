version: 1
stages:
  - use: pii
    entities: [default, IP_ADDRESS]
    lists: {CUSTOMER: customers.txt}
    recognizers: recognizers.yaml
    actions: {PROJECT: redact}
