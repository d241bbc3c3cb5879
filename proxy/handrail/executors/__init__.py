"""What runs the tools that Handrail itself offers: MCP servers and sandboxed shells."""
