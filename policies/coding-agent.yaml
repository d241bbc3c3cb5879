# yaml-language-server: $schema=./schema.json
# For a coding agent. Start with: handrail run -- claude
# These rules catch accidents and a fooled model. Only a sandbox stops an agent that is trying to get round them.
version: 1
notices: true  # The person sees what was withheld, and where to decide what waits.
approvals: {timeout: 8m}
stages:
  - use: model_call_limit
    per_run: 1000
    action: deny
  - use: tool_rules
    rules:
      - pack: [destructive, credentials, downloads]
      - {pack: publishing, action: ask}
      - {opaque: true, action: ask}
  # Tests that fail the same way three times need a change first.
  - use: loop_guard
  # Code is full of sample addresses and numbers, which the model needs to read.
  - use: pii
    entities: [SECRET]
