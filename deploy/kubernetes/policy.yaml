# yaml-language-server: $schema=../../policies/schema.json
# The variables come from the Secret `handrail`.
version: 1
upstreams:
  openai:
    url: https://api.openai.com/v1
    api_key: ${OPENAI_API_KEY}
keys:
  - name: agents
    key: ${AGENTS_KEY}
store: ${REDIS_URL}
database: ${DATABASE_URL}
secret: ${HANDRAIL_SECRET}
drain_timeout: 120s  # Change the Deployment's terminationGracePeriodSeconds with it.
stages:
  - use: model_call_limit
    per_run: 1000
    action: deny
  - use: pii
