# yaml-language-server: $schema=./schema.json
# Stages written in Python, in my_stages.py beside this file.
# Try it: make run POLICY=policies/own-stages.yaml
version: 1
stages:
  - use: my_stages:wrapped
  - use: my_stages:Questions
    most: 20
  - use: my_stages:read_only_sql
  - use: my_stages:short_results
  - use: pii
