# An edit that sends the call to another tool.
version: 1
policy: every-key.policy.yaml
env: {CLOUD_KEY: cloud}
cases:
  - name: the rules are read before a refund
    request: {messages: Refund it., tools: [refund, read], body: {user: tools}}
    replies: {tool_calls: [refund]}
    approvals: {decision: edit, tool: read, arguments: {path: refunds.md}}
    expect:
      client: {tool_calls: [{name: read, arguments: {path: refunds.md}}]}
