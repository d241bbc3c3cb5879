version: 1
policy: ../sandboxed-shell.yaml
cases:
  - name: the model plans and runs a command, and gets its output masked
    apis: [chat, responses, messages]
    request: Who is in the list?
    results: {shell: ann@example.org}
    replies:
      - tool_calls: [{name: write_todos, arguments: {todos: [{content: Read the list, status: in_progress}]}}]
      - tool_calls: [{name: shell, arguments: {command: cat list.txt}}]
      - Only [EMAIL_ADDRESS_*].
    expect:
      upstream: [{tools: [shell, write_todos]}, {contains: 0 of 1 completed}, {excludes: ann@example.org}]
      client: {text: Only ann@example.org., tool_calls: []}
