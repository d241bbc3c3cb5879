version: 1
policy: ../runaway-agent.yaml
cases:
  - name: the 25th call of a run passes, and the shadow limit counts it
    request:
      repeat: 25
      messages: &looping
        - user: Fix the build.
        - {tool: run_tests, result: 1 failed}
    expect:
      client: {text: ok}
      decisions: {model_call_limit: [], tighter_limit: end}

  - name: the 26th ends the run without a model call
    request: {repeat: 26, messages: *looping}
    expect:
      upstream: []
      client: {contains: has used its 25 model calls}
