# yaml-language-server: $schema=./schema.json
# A local vLLM sees everything. When it is down, slow or out of context, OpenAI answers from masked text.
# Needs OPENAI_API_KEY.
version: 1
upstreams:
  vllm:
    url: ${VLLM_URL:-http://localhost:8000/v1}
    trusted: true
    first_token_timeout: 30s
  openai:
    url: https://api.openai.com/v1
    api_key: ${OPENAI_API_KEY}
default_upstream: vllm
models:
  cloud: {upstream: openai, model: gpt-4o-mini, drop: [top_k, chat_template_kwargs]}
stages:
  - use: model_call_limit
    per_run: 50
  - use: fallback
    models: [cloud]
  # Inside fallback, so each model gets a second try.
  - use: retry
    attempts: 2
  - use: pii
