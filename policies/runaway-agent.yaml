# yaml-language-server: $schema=./schema.json
# Stops an agent that loops. It gets a last message, so it ends cleanly.
version: 1
stages:
  - use: model_call_limit
    per_run: 25
    per_session: 300
  # Counts the runs that a tighter limit would stop, and stops none.
  - use: model_call_limit
    name: tighter_limit
    mode: shadow
    per_run: 10
  - use: respond
    name: prompt_too_large
    when: tokens > 200000
    text: This conversation has grown too large. Please start a new one.
