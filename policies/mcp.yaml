# yaml-language-server: $schema=./schema.json
# Gives every agent the tools of an MCP server: here, the small one in mcp_server.py.
# Try it: make run POLICY=policies/mcp.yaml UPSTREAM=https://api.openai.com/v1
version: 1
stages:
  - use: mcp
    servers:
      calendar:
        command: ["${PYTHON_WITH_MCP:-../.venv/bin/python}", mcp_server.py]
      # wiki:
      #   url: https://wiki.example.com/mcp
      #   headers: {authorization: "Bearer ${WIKI_TOKEN}"}
  - use: tool_args
    tools: [current_time]
    defaults: {zone: Asia/Shanghai}
  # Both tools only read, so a second try does no harm.
  - use: tool_retry
    tools: [calendar__*]
    attempts: 2
  - use: pii
