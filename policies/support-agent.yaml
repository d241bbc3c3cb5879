# yaml-language-server: $schema=./schema.json
# For a support agent: only its own tools, few messages, and a person's word on large refunds.
# Needs HANDRAIL_ADMIN_KEY. Decide approvals at http://127.0.0.1:8400/console.
version: 1
admin_key: ${HANDRAIL_ADMIN_KEY}
stages:
  - use: model_call_limit
    per_run: 15
    per_session: 100
  - use: tool_rules
    rules:
      - tools: [refund]
        when: '!has(args.amount) || !(type(args.amount) in [int, double]) || args.amount <= 0 || args.amount > 1000'
        message: A refund's amount must be a number above 0 and at most 1000. For more, offer to escalate.
      - tools: [get_*, search_*, fetch_url, refund, send_email, escalate]
        action: allow
    default: skip
  - use: tool_args
    tools: [send_email]
    set: {from: support@example.com}
  # Without this, many small refunds would get round the approval below.
  - use: tool_call_limit
    name: refunds
    tools: [refund]
    per_session: 2
  - use: tool_call_limit
    name: emails
    tools: [send_email]
    per_session: 3
  - use: loop_guard
  # A web page can hold instructions, so after one the agent can neither pay nor write to anyone.
  - use: flow_guard
    after: [fetch_url]
    tools: [refund, send_email]
  - use: approval
    tools: [refund]
    when: args.amount > 50
  - use: pii
    actions: {CREDIT_CARD: mask}
    # A placeholder in a URL stays a placeholder.
    restore_in_tools: [get_*, search_*, refund, send_email, escalate]
