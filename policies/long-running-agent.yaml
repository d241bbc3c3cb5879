# yaml-language-server: $schema=./schema.json
# Keeps a long run inside a 128,000-token context, and keeps the provider's prompt cache warm.
# Try it: make run POLICY=policies/long-running-agent.yaml UPSTREAM=https://api.openai.com/v1
version: 1
stages:
  - use: model_call_limit
    per_run: 500
  # First, as it costs no model call. It cuts in steps, so `summarize` sees the same history between them.
  - use: context_edit
    trigger: {tokens: 60000}
    keep_results: 5
    exclude_tools: [write_todos]
  - use: summarize
    model: ${SUMMARY_MODEL:-gpt-4o-mini}
    trigger: {tokens: 90000}
    keep_messages: 20
  - use: prompt_cache
  - use: pii
