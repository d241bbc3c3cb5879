# Every key of the format. Each group of stages serves the requests whose `user` names it.
version: 1
upstreams:
  local:
    urls: ["http://first.invalid/v1", "http://second.invalid/v1"]
    trusted: true
    max_in_flight: 256
    breaker: {failures: 9, cooldown: 2m}
    connect_timeout: 9500ms
    first_token_timeout: 30s
    idle_timeout: 90
    timeout: 1h
  cloud:
    url: http://cloud.invalid/v1?api-version=1
    api: anthropic
    api_key: ${CLOUD_KEY}
    headers: {x-team: "${TEAM:-support}", x-literal: "$${NOT_A_VARIABLE}"}
default_upstream: local
models:
  small: {model: llama}
  large: {upstream: cloud, model: claude, drop: [seed], set: {max_tokens: 2000}}
unknown_models: deny
prices:
  small: {input: 0, output: 0}
  large: {input: 3, output: 15, cache_read: 0.3, cache_write: 3.75}
passthrough: [POST /v1/audio/speech, GET /v1/files/*, /tokenize]
store: rediss+sentinel://user:password@one.invalid:26379,two.invalid/service/1?sentinel_password=other&client_name=handrail
secret: [the new secret, the old secret]
admin_key: admin
public_url: https://handrail.example.com
webhook_secret: for webhooks
keys:
  - {name: support-bot, key: support, metadata: {team: support}}
  - {name: research, key: research}
allow_anonymous: true
allowed_origins: ["https://app.example.com"]
allowed_hosts: [handrail.example.com]
audit: {path: audit.jsonl, traffic: true}
tracing: {url: "http://collector.invalid:4318", headers: {x-tenant: one}, sample: 0.25, service: gateway}
sessions: {ttl: 7d, require: true}
max_body: 512KB
max_in_flight: 100
max_buffered: 1GB
client_timeout: 20s
drain_timeout: 0
max_hidden_turns: 12
max_parallel_tools: 2
keep_alive: 5s

stages:
  - use: prompt_injection
    when: user == "screens"
    apply_to: [user, tool_results]
    action: redact
    model: small
    threshold: 0.8
    timeout: 10s
    max_calls: 8
  - use: moderation
    when: user == "screens"
    apply_to: [output]
    action: end
    message: I cannot help with that.
    model: small
    categories: {violence: 0.3}
    threshold: 0.9
    timeout: 10s
    max_calls: 8
  - use: judge
    name: poems
    when: user == "judged"
    apply_to: [input]
    action: deny
    rubric: No poems.
    model: small
    threshold: 0.6
    timeout: 10s
    max_calls: 8

  - use: respond
    when: user_text.lowerAscii().contains("opening hours") && key.metadata.team == "support"
    text: From 9 to 5.
  - use: hooks:Sign
    when: user == "text"
    signature: "Bot: "
  - use: model_call_limit
    mode: shadow
    on_error: allow
    per_session: 1
    per_run: 25
    action: deny
  - use: response_filter
    terms: [Project Falcon, no]
    patterns: ['\bTICKET-\d+']
    action: redact
    replacement: "***"
    buffer: true
  - use: prompt
    when: user == "text"
    system: "{{ key.metadata.team }} serves a {{ plan }} customer."
    position: prepend
    lookup: http://crm.invalid/users/{{ user }}
    headers: {authorization: Bearer crm}
    trusted: true
    timeout: 20s
    ttl: 10m
  - use: route
    when: user == "text"
    model: large
  - use: webhook
    when: user == "json"
    url: http://hooks.invalid/
    events: [request, reply]
    tools: [send_*]
    headers: {x-tenant: one}
    trusted: true
    timeout: 20s
  - use: validate
    when: user == "json"
    request: {properties: {temperature: {maximum: 1}}}
    response: {type: object, required: [topic]}
    attempts: 2

  - use: context_edit
    when: user == "summary"
    trigger: {tokens: 50, messages: 100}
    keep_results: 0
    exclude_tools: [notes]
    placeholder: "[gone]"
  - use: summarize
    when: user == "summary"
    model: small
    trigger: {tokens: 90000, messages: 6}
    keep_messages: 2
    prompt: Sum it up.
    timeout: 1m
  - use: trim
    when: user == "window"
    keep_messages: 2
    step: 1
    recall: {model: small, top_k: 1, timeout: 10s}
  - use: tool_selector
    when: user == "window"
    model: small
    max_tools: 1
    always_include: [ask_user]
    timeout: 10s

  - use: tool_args
    tools: [refund]
    set: {currency: EUR}
    defaults: {amount: 70}
  - use: tool_rules
    rules:
      - {tools: [read], when: 'args_text.contains("..")', action: skip, message: Stay inside.}
      - {tools: [read, refund, send_*, wiki__*, shell, write_todos], action: allow}
    default: end
  - use: tool_call_limit
    tools: [refund]
    per_session: 5
    per_run: 1
    action: skip
  - use: loop_guard
    repeats: 2
    exclude_tools: [wait]
    action: end
  - use: flow_guard
    after: [wiki__search]
    tools: [send_email]
    action: skip
  - use: approval
    tools: [refund]
    when: user == "tools" && args.amount > 50
    timeout: 10m
    notify: http://hooks.invalid/approvals
  - use: mcp
    when: user == "own tools"
    servers:
      files: {command: [files-server, /srv], env: {HOME: /srv}, cwd: ., trusted: false, connect_timeout: 5s}
      wiki: {url: "http://wiki.invalid/mcp", headers: {authorization: Bearer wiki}}
    tools: [wiki__*]
    timeout: 20s
    max_output: 8KB
  - use: shell
    when: user == "own tools"
    sandbox: docker
    image: debian:12
    network: true
    startup: [mkdir -p output]
    timeout: 1m
    max_output: 8KB
    memory: 512MB
    processes: 64
    disk: 64MB
    idle_timeout: 5m
    max_shells: 4
  - use: todo_list
    when: user == "own tools"
    prompt: Keep a list.
  - use: tool_retry
    tools: [wiki__*]
    attempts: 2
    backoff: 1ms
    max_backoff: 1s
  - use: tool_emulator
    tools: [send_sms]
    model: small
    timeout: 20s
    max_output: 8KB

  - use: fallback
    models: [large]
    errors: [server_error, 429]
    embeddings: true
  - use: retry
    attempts: 2
    backoff: 1ms
    max_backoff: 1s
    errors: [rate_limit]
  - use: pii
    entities: [EMAIL_ADDRESS, CREDIT_CARD, PERSON]
    ner: {en: handrail-en, zh: handrail-zh}
    action: pseudonymize
    actions: {CREDIT_CARD: mask}
    apply_to: [input]
    media: drop
    patterns: {EMPLOYEE_ID: '\bEMP-\d{6}\b'}
    allow: [support@example.com]
    restore_in_tools: [send_*]
  - use: cache
    when: user == "twice"
    ttl: 24h
  - use: prompt_cache
    ttl: 1h
  - use: rate_limit
    when: key.name == "research"
    requests: 1
    tokens: 200000
    window: 1h
    per: user
    reserve: 100
  - use: budget
    tokens: 50000000
    cost: 50
    window: 30d
    per: session
    reserve: 100
