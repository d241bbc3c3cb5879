version: 1
notices: true
stages:
  - use: approval
