# Each key has one kind of state, and the stages that leave it.
version: 1
store: ${REDIS_URL}
secret: the secret of the samples
admin_key: admin
upstreams:
  main: {url: "http://main.invalid/v1"}
  pool: {urls: ["http://first.invalid/v1", "http://second.invalid/v1"]}
default_upstream: main
models:
  pooled: {upstream: pool}
prices:
  m: {input: 100000, output: 100000}
keys:
  - {name: session, key: session}
  - {name: run, key: run}
  - {name: values, key: values}
  - {name: hidden, key: hidden}
  - {name: todos, key: todos}
  - {name: state, key: state}
  - {name: server, key: server}
  - {name: route, key: route}
  - {name: tools, key: tools}
  - {name: selector, key: selector}
  - {name: summary, key: summary}
  - {name: recall, key: recall}
  - {name: lookup, key: lookup}
  - {name: cache, key: cache}
  - {name: verdict, key: verdict}
  - {name: names, key: names}
  - {name: stamp, key: stamp}
  - {name: rate, key: rate}
  - {name: budget, key: budget}
  - {name: approval, key: approval}
stages:
  - {use: model_call_limit, name: calls, when: key.name == "session", per_session: 2, action: deny}
  - {use: model_call_limit, name: steps, when: key.name == "run", per_run: 2, action: deny}
  - {use: pii, when: key.name == "values", actions: {PHONE_NUMBER: hash}}
  - {use: tool_rules, when: key.name == "hidden", rules: [{tools: [delete], message: Archive it.}]}
  - {use: respond, when: key.name == "hidden" && user_text == "Hours", text: From 9 to 5.}
  - {use: todo_list, when: 'key.name == "todos" && headers["x-tools"] != "off"'}
  - {use: "hooks:visits", when: key.name == "state"}
  - {use: route, when: key.name == "route", model: pooled}
  - {use: tool_call_limit, when: key.name == "tools", tools: [search], per_session: 1, action: deny}
  - {use: flow_guard, when: key.name == "tools", after: [fetch], tools: [send], action: deny}
  - {use: loop_guard, when: key.name == "tools", repeats: 2, action: deny}
  - {use: tool_selector, when: key.name == "selector", max_tools: 1}
  - {use: summarize, when: key.name == "summary", trigger: {messages: 6}, keep_messages: 2}
  - {use: trim, when: key.name == "recall", keep_messages: 2, step: 1, recall: {model: embedder, top_k: 1}}
  - {use: prompt, when: key.name == "lookup", lookup: "http://crm.invalid/{{ user }}", system: "Plan: {{ plan }}."}
  - {use: cache, when: key.name == "cache"}
  - {use: judge, when: key.name == "verdict", rubric: No poems.}
  - {use: pii, name: names, when: key.name == "names", ner: {en: handrail-en}}
  - {use: "hooks:stamp", when: key.name == "stamp"}
  - {use: rate_limit, when: key.name == "rate", requests: 2, window: 24h, per: user}
  - {use: budget, when: key.name == "budget", cost: 2, window: 30d}
  - {use: approval, when: key.name == "approval", timeout: 1h}
