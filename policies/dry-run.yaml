# yaml-language-server: $schema=./schema.json
# Tries an agent without side effects: its tools that only read still run, and a model invents the rest's results.
# Try it: make run POLICY=policies/dry-run.yaml UPSTREAM=https://api.openai.com/v1
version: 1
max_hidden_turns: 25
stages:
  - use: tool_emulator
    when: '!tool.matches("^(get|list|read|search)_")'
    model: ${EMULATOR_MODEL:-gpt-4o-mini}
  - use: pii
