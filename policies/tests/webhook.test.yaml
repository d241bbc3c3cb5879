version: 1
policy: ../webhook.yaml
env: {WEBHOOK_SECRET: for tests}
cases:
  - name: the service can end a run before any model is called
    request: I need legal advice.
    webhook:
      request: {action: end, message: I cannot give legal advice.}
    expect:
      upstream: []
      client: {text: I cannot give legal advice.}

  - name: it can rewrite a reply
    apis: [chat, responses, messages]
    request: Who made this?
    replies: Acme did.
    webhook:
      reply: {action: rewrite, text: ACME® did.}
    expect:
      client: {text: ACME® did., excludes: Acme}

  - name: an answer that cannot be read fails closed
    request: Hello.
    webhook:
      request: {action: maybe}
    expect:
      upstream: []
      client: {status: 503}
