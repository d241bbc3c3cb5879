# With no `keys`, state belongs to the client's own credential.
version: 1
store: ${REDIS_URL}
secret: the secret of the samples
upstreams:
  main: {url: "http://main.invalid/v1"}
stages:
  - {use: model_call_limit, per_session: 1, action: deny}
