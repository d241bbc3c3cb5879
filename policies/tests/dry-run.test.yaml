version: 1
policy: ../dry-run.yaml
cases:
  - name: a tool that writes is emulated
    apis: [chat, responses, messages]
    request: {messages: Close my account., tools: [get_account, close_account]}
    replies: [{tool_calls: [close_account]}, '{"closed": true}', It is closed.]
    expect:
      upstream: [{}, {model: gpt-4o-mini, contains: close_account}, {contains: '{"closed": true}'}]
      client: {text: It is closed., tool_calls: []}
      decisions: {tool_emulator: emulate}

  - name: a tool that reads goes to the agent
    request: {messages: Show my account., tools: [get_account, close_account]}
    replies: {tool_calls: [get_account]}
    expect:
      client: {tool_calls: [get_account]}
