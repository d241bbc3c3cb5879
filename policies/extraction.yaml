# yaml-language-server: $schema=./schema.json
# Turns messages into JSON that is sure to fit its schema. Long ones go to a larger model, and repeats cost nothing.
# Try it: make run POLICY=policies/extraction.yaml UPSTREAM=https://api.openai.com/v1
version: 1
stages:
  - use: prompt
    position: replace
    system: |
      Sort the customer's message for the {{ metadata.team | default("support") }} team.
      Reply with JSON alone: {"topic": "billing" | "delivery" | "other", "urgent": true | false}
  - use: route
    when: tokens > 4000
    model: ${LARGE_MODEL:-gpt-4o}
  - use: validate
    attempts: 2
    response:
      type: object
      required: [topic, urgent]
      additionalProperties: false
      properties:
        topic: {enum: [billing, delivery, other]}
        urgent: {type: boolean}
  - use: pii
  - use: cache
    ttl: 24h
