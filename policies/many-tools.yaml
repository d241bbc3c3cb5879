# yaml-language-server: $schema=./schema.json
# For an agent with many tools: a small model picks the few that a run needs.
# Try it: make run POLICY=policies/many-tools.yaml UPSTREAM=https://api.openai.com/v1
version: 1
stages:
  - use: tool_selector
    model: ${SELECTOR_MODEL:-gpt-4o-mini}
    max_tools: 3
    always_include: [ask_user]
  - use: pii
