# yaml-language-server: $schema=./schema.json
# For a coding agent: no secrets to the model, no destructive commands, and a person's word before it publishes.
# Rules on a shell's command line catch accidents. Only a sandbox stops an agent that is trying to get round them.
# Needs HANDRAIL_ADMIN_KEY. Decide approvals at http://127.0.0.1:8400/console.
version: 1
admin_key: ${HANDRAIL_ADMIN_KEY}
stages:
  - use: model_call_limit
    per_run: 1000
    action: deny
  - use: tool_rules
    rules:
      # `args_text` is every string in the arguments, so one rule fits each agent's way of naming them.
      - tools: &shells [bash, shell, local_shell, shell_command, exec_command, run_command, execute_command]
        when: args_text.matches(r'\brm\b[^|;&\n]*\s["\x27]?(/|~/?|\$HOME/?)\*?["\x27]?(\s|;|&|$)')
        message: Deleting the root or the home directory is not allowed.
      - tools: *shells
        when: args_text.matches(r'\b(curl|wget)\b[^|;&\n]*\|\s*(sudo\s+)?(ba|z)?sh\b')
        message: Do not pipe a download into a shell. Save it and read it first.
      - tools: *shells
        when: args_text.matches(r'\bgit(\s+-[cC]\s+\S+)*\s+push\b[^|;&\n]*\s(--force|-f)(\s|;|&|$)')
        message: Force pushes are not allowed. Push a new commit or a new branch.
      - tools: [read*, view*, bash, shell, local_shell, shell_command, exec_command, run_command, execute_command]
        when: args_text.matches(r'\.ssh/id_\w+(["\x27\s;]|$)|\.aws/credentials')
        message: Credentials outside the project are off limits.
  # Tests that fail the same way three times need a change first. Waiting for a process is no loop.
  - use: loop_guard
    exclude_tools: [write_stdin, BashOutput, wait*]
  - use: approval
    tools: *shells
    when: >-
      args_text.matches(r'\bgit(\s+-[cC]\s+\S+)*\s+push\b') ||
      args_text.matches(r'\b((npm|cargo)\s+publish|twine\s+upload|terraform\s+(apply|destroy))\b')
    timeout: 8m
  # Code is full of sample addresses and numbers, which the model needs to read.
  - use: pii
    entities: [SECRET]
