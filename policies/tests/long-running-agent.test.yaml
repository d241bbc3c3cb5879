version: 1
policy: ../long-running-agent.yaml
cases:
  - name: a short run is left whole, and gets a cache key
    request: &short
      messages:
        - system: You fix bugs.
        - user: Fix the parser.
        - {tool: read, result: "def parse(): ..."}
    expect:
      upstream: {contains: ["def parse(): ...", prompt_cache_key]}
      decisions: {context_edit: [], summarize: []}

  - name: Anthropic gets cache marks
    apis: messages
    request: *short
    expect:
      upstream: {contains: cache_control, excludes: prompt_cache_key}

  - name: past 60,000 tokens, old results are cleared but the to-do list stays
    apis: [chat, responses, messages]
    request:
      messages:
        - user: Fix the parser.
        - {tool: write_todos, result: the plan}
        - {tool: read, result: the first file}
        - {tool: read, result: "total = price * count\n", times: 12000}
        - &small {tool: read, result: a small file}
        - *small
        - *small
        - *small
        - *small
    expect:
      upstream: {contains: [Fix the parser., the plan, "[cleared]"], excludes: [the first file, price]}

  - name: past 90,000 tokens of talk, older messages become a summary
    request:
      messages:
        - user: Write the report.
        - {assistant: "One more paragraph of it. ", times: 16000}
        - user: Go on.
        - &step {tool: count_words, result: "812"}
        - *step
        - *step
        - *step
        - *step
        - *step
        - *step
        - *step
        - *step
        - *step
    replies: [The first draft is written., Done.]
    expect:
      upstream:
        - {model: gpt-4o-mini, contains: One more paragraph}
        - {contains: [Write the report., The first draft is written., Go on.], excludes: One more paragraph}
      client: {text: Done.}
