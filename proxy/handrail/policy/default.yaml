# What `handrail serve` enforces when it is given no policy.
version: 1
stages:
  - use: model_call_limit
    per_run: 1000
    action: deny
  - use: pii
