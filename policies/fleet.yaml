# yaml-language-server: $schema=./schema.json
# For a platform team: a pool of vLLM servers with a cloud fallback, limits on each key, and an audit log.
version: 1
store: ${REDIS_URL:-redis://localhost:6379/0}
database: ${DATABASE_URL:-local}  # On several machines, a postgresql:// URL.
secret: ${HANDRAIL_SECRET}
keys:
  - name: support-bot
    key: ${SUPPORT_KEY}
upstreams:
  vllm:
    urls: ["http://localhost:8000/v1", "http://localhost:8001/v1"]
    trusted: true
    max_in_flight: 256
  openai:
    url: https://api.openai.com/v1
    api_key: ${OPENAI_API_KEY}
default_upstream: vllm
models:
  # With a limit on output, the budget is a hard ceiling.
  cloud: {upstream: openai, model: gpt-4o-mini, drop: [max_tokens], set: {max_completion_tokens: 2000}}
prices:
  cloud: {input: 0.15, output: 0.60, cache_read: 0.075}
audit:
  path: ${AUDIT_LOG:-audit.jsonl}
  traffic: true
stages:
  - use: fallback
    models: [cloud]
  - use: pii
  - use: rate_limit
    requests: 600
    tokens: 2000000
  - use: budget
    cost: 50
    window: 30d
    when: upstream == "openai"
