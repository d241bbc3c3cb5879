version: 1
policy: ../many-tools.yaml
cases:
  - name: the model gets the tools that were picked, and none that was made up
    apis: [chat, responses, messages]
    request: &weather
      messages: Will it rain in Suzhou?
      tools: [get_weather, send_email, read_file, run_sql, translate, ask_user]
    replies: ['["get_weather", "look_outside"]', No.]
    expect:
      upstream:
        - {model: gpt-4o-mini, contains: "Will it rain in Suzhou?"}
        - {tools: [get_weather, ask_user]}

  - name: if the small model fails, all tools stay
    request: *weather
    replies: [{status: 429}, No.]
    expect:
      upstream: [{}, {tools: [get_weather, send_email, read_file, run_sql, translate, ask_user]}]
      decisions: {tool_selector: helper_failed}
