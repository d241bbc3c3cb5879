# yaml-language-server: $schema=./schema.json
# For a support agent: only its own tools, few messages, and a person's word on large refunds.
# Needs HANDRAIL_ADMIN_KEY. Decide approvals at http://127.0.0.1:8400/console.
version: 1
admin_key: ${HANDRAIL_ADMIN_KEY}
tools:
  "get_*": {result: mixed}                        # Orders and tickets are ours, but customers write in them.
  "search_*": {result: mixed}
  fetch_url: {result: untrusted, targets: [url]}
  refund: {result: trusted, targets: [order_id], irreversible: true}
  send_email: {result: trusted, targets: [to, cc, bcc]}
  escalate: {result: trusted, targets: []}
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
  # A ticket or a page can hold instructions. After one, a recipient, an order or a link must come from the user.
  - use: provenance
    trusted: ["*@example.com", example.com, "*.example.com"]
  # That cannot judge an amount, or a mail that names no recipient. After a web page, the agent gets neither.
  - use: flow_guard
    after: [fetch_url]
    tools: [refund, send_email]
    when: tool == "refund" || !has(args.to)
  - use: approval
    tools: [refund]
    when: args.amount > 50
  - use: pii
    actions: {CREDIT_CARD: mask}
    # A placeholder in a URL stays a placeholder.
    restore_in_tools: [get_*, search_*, refund, send_email, escalate]
