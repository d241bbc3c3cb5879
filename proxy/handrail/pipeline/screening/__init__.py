"""What `prompt_injection`, `moderation` and `judge` share: what to read, how to judge it once, and what follows."""
