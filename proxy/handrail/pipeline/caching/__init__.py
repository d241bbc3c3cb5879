"""The two caches: ours, of whole replies, and the provider's, of prompts."""
