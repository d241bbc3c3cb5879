# With no `secret`, the state folder's is used.
version: 1
upstreams:
  main: {url: "http://main.invalid/v1"}
stages:
  - {use: model_call_limit, per_session: 1, action: deny, when: 'user_text == "Hello."'}
  - {use: pii}
