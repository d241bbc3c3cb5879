version: 1
policy: ../coding-agent.yaml
cases:
  - name: an ordinary command runs
    request: Clean the build.
    replies: {tool_calls: [{name: bash, arguments: {command: rm -rf ./build}}]}
    expect:
      client: {tool_calls: [bash]}

  - name: the home directory cannot be deleted
    apis: [chat, responses, messages]
    request: Clean up.
    replies: [{tool_calls: [{name: shell, arguments: {command: [rm, -rf, "~"]}}]}, I will leave it.]
    expect:
      client: {text: I will leave it., tool_calls: []}

  - name: a push waits for a person
    request: Ship it.
    replies: [{tool_calls: [{name: bash, arguments: {command: git push}}]}, Not pushed.]
    approvals: {decision: reject, message: Not on a Friday.}
    expect:
      upstream: [{}, {contains: Not on a Friday.}]
      client: {tool_calls: []}

  - name: a password in a file is masked, and sample addresses are not
    request:
      messages:
        - user: Check the settings.
        - {tool: read, result: "URL=postgres://app:Zx81kQ4mw7@db/app ADMIN=ann@example.org"}
    expect:
      upstream: {contains: ann@example.org, excludes: Zx81kQ4mw7}
