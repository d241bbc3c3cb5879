# yaml-language-server: $schema=./schema.json
# Keeps personal data and secrets from the model, and gives them back to the agent.
# Try it: make run POLICY=policies/pii.yaml
version: 1
stages:
  - use: pii
    # On output, values that the model makes up or recalls are redacted too.
    apply_to: [input, output]
    actions:
      # The model gets the last four digits, and no tool can get the number from it.
      CREDIT_CARD: mask
    patterns:
      EMPLOYEE_ID: '\bEMP-\d{6}\b'
    allow: [support@example.com]
