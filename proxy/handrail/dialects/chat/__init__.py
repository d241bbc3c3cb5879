"""Chat Completions, and the two older routes that share its errors and its `choices`."""
