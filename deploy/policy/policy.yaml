# yaml-language-server: $schema=../../policies/schema.json
# The policy of the Compose stack. Saving it takes effect at once.
version: 1
store: redis://redis:6379/0
database: postgresql://handrail@postgres/handrail
secret: ${HANDRAIL_SECRET}
stages:
  - use: model_call_limit
    per_run: 1000
    action: deny
  - use: pii
