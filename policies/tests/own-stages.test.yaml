version: 1
policy: ../own-stages.yaml
cases:
  - name: every reply is prefixed
    apis: [chat, responses, messages]
    request: Hello.
    replies: Hi there.
    expect:
      client: {text: "WRAPPED:Hi there."}

  - name: the 21st question ends the run
    request: {messages: "Why?", repeat: 21}
    expect:
      upstream: []
      client: {contains: more than 20 questions}

  - name: only SELECT is released
    request: Tidy the table.
    replies:
      - tool_calls: [{name: sql, arguments: {query: DROP TABLE users}}]
      - tool_calls: [{name: sql, arguments: {query: SELECT 1}}]
    expect:
      client: {tool_calls: [{name: sql, arguments: {query: SELECT 1}}]}

  - name: a long result is cut to 50 lines
    request:
      messages:
        - user: List the rows.
        - {tool: sql, result: "a row\n", times: 80}
    expect:
      upstream: {contains: (30 more lines)}
