version: 1
policy: ../mcp.yaml
cases:
  - name: a client with no tools gets an answer that needed one
    apis: [chat, responses, messages]
    request: What time is it?
    results: {calendar__current_time: "2027-03-01T09:00:00+08:00"}
    replies: [{tool_calls: [current_time]}, It is nine.]
    expect:
      upstream: [{tools: [current_time]}, {contains: "09:00"}]
      decisions: {tool_args: rewrite}
      client: {text: It is nine., tool_calls: []}

  - name: a failure is tried again before the model hears of it
    request: What time is it?
    results: {calendar__current_time: [{error: The clock is busy.}, "09:00"]}
    replies: [{tool_calls: [current_time]}, It is nine.]
    expect:
      upstream: [{}, {contains: "09:00", excludes: busy}]
      decisions: {tool_retry: retry}
