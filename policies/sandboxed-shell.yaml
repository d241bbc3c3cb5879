# yaml-language-server: $schema=./schema.json
# Gives every agent a sandboxed shell and a to-do list. Needs Linux with bubblewrap.
# Try it: make run POLICY=policies/sandboxed-shell.yaml UPSTREAM=https://api.openai.com/v1
version: 1
# Each command is a hidden turn, and real work takes many.
max_hidden_turns: 40
stages:
  - use: shell
    startup: [mkdir -p output]
    timeout: 1m
    memory: 512MB
  - use: todo_list
  - use: loop_guard
  - use: pii
