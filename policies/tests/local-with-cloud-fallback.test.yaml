version: 1
policy: ../local-with-cloud-fallback.yaml
env: {OPENAI_API_KEY: for tests}
cases:
  - name: the local model gets raw text
    request: Write to ann@example.org
    expect:
      upstream: {name: vllm, contains: ann@example.org}

  - name: after two failures the cloud answers, from masked text
    request: {messages: Write to ann@example.org, body: {top_k: 5}}
    replies: [{status: 503}, {status: 503}, "Sent to [EMAIL_ADDRESS_*]."]
    expect:
      upstream:
        - {name: vllm}
        - {name: vllm}
        - {name: openai, model: gpt-4o-mini, excludes: [ann@example.org, top_k]}
      client: {text: Sent to ann@example.org.}
