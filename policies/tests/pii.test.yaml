version: 1
policy: ../pii.yaml
cases:
  - name: the model gets a placeholder, and the agent gets the address back
    apis: [chat, responses, messages]
    request: 请发给ann@example.org
    replies:
      - text: Writing to [EMAIL_ADDRESS_*].
        tool_calls: [{name: send_email, arguments: {to: "[EMAIL_ADDRESS_*]"}}]
    expect:
      upstream: {contains: "请发给[EMAIL_ADDRESS_*]", excludes: ann@example.org}
      client:
        text: Writing to ann@example.org.
        tool_calls: [{name: send_email, arguments: {to: ann@example.org}}]

  - name: a card keeps its last four digits, and the support address passes
    request: EMP-123456 paid with 4111 1111 1111 1111. Ask support@example.com.
    expect:
      upstream:
        contains: ["**** **** **** 1111", "[EMPLOYEE_ID_*]", support@example.com]
        excludes: ["4111", EMP-123456]

  - name: an address that the model makes up is redacted
    request: Who runs the lab?
    replies: Try bo@example.net.
    expect:
      client: {text: "Try [REDACTED_EMAIL_ADDRESS]."}
