version: 1
policy: ../../deploy/policy/policy.yaml
env: {HANDRAIL_SECRET: for tests}
cases:
  - name: personal data is masked and restored
    request: Call 13800138000
    replies: Calling [PHONE_NUMBER_*].
    expect:
      upstream: {excludes: "13800138000"}
      client: {text: Calling 13800138000.}
