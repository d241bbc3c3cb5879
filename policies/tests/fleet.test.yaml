version: 1
policy: ../fleet.yaml
env: {OPENAI_API_KEY: for tests, SUPPORT_KEY: for tests, HANDRAIL_SECRET: for tests}
cases:
  - name: the pool is not charged to the cloud budget
    request: Write to ann@example.org
    expect:
      upstream: {name: vllm, contains: ann@example.org}

  - name: a fallback that could cost more than is left is not sent
    request: {messages: Hello., body: {n: 50000}}
    replies: {status: 503}
    expect:
      upstream: {name: vllm}
      client: {status: 403}
      decisions: {budget: deny}
