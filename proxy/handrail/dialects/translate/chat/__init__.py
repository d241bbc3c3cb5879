"""Chat Completions, to and from the intermediate form."""
