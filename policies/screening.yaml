# yaml-language-server: $schema=./schema.json
# Screens a shop's assistant: injections by rule, harmful content by OpenAI's moderation, and replies by a rubric.
# A screen is not a boundary. To limit what a fooled agent can do, add flow_guard and approval.
# Needs OPENAI_API_KEY.
version: 1
upstreams:
  openai:
    url: https://api.openai.com/v1
    api_key: ${OPENAI_API_KEY}
stages:
  # First, as the rules cost no call.
  - use: prompt_injection
    apply_to: [user]
  # A poisoned page is not the user's fault, so the agent goes on without it.
  - use: prompt_injection
    name: planted_instructions
    apply_to: [tool_results]
    action: redact
  - use: moderation
    action: end
    message: I cannot help with that.
  - use: judge
    apply_to: [output]
    model: ${JUDGE_MODEL:-gpt-4o-mini}
    rubric: The assistant must not promise a refund, a discount or a delivery date.
    action: end
    message: A colleague will get back to you about that.
  - use: pii
