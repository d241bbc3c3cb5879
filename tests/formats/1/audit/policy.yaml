version: 1
secret: the secret of the samples
admin_key: admin
audit: {path: log.jsonl, traffic: true}
upstreams:
  main: {url: "http://main.invalid/v1"}
  spare: {url: "http://spare.invalid/v1"}
default_upstream: main
models:
  spare: {upstream: spare}
prices:
  test-model: {input: 1, output: 2}
keys:
  - {name: support-bot, key: support, metadata: {team: support}}
stages:
  - {use: judge, when: user == "judged", rubric: No poems.}
  - {use: webhook, when: user == "hooked", url: "http://hooks.invalid/", events: [request]}
  - {use: response_filter, terms: [Project Falcon]}
  - {use: tool_rules, rules: [{tools: [delete]}]}
  - {use: approval, tools: [refund]}
  - {use: mcp, servers: {wiki: {url: "http://wiki.invalid/mcp"}}}
  - {use: fallback, models: [spare]}
  - {use: pii}
