version: 1
policy: ../chat-memory.yaml
cases:
  - name: an old fact comes back when it is asked about
    apis: [chat, responses, messages]
    request:
      messages:
        - user: Hello.
        - assistant: Hi.
        - user: My locker code is 4417.
        - assistant: Noted.
        - &filler1 {user: Name a river.}
        - &filler2 {assistant: The Danube.}
        - user: Tell me a joke.
        - assistant: Knock knock.
        - user: Who's there?
        - assistant: Olive.
        - *filler1
        - *filler2
        - *filler1
        - *filler2
        - *filler1
        - *filler2
        - *filler1
        - *filler2
        - user: What is my locker code?
    expect:
      upstream: {contains: [Hello., "4417"], excludes: Olive}
      decisions: {trim: [trim, recall]}
