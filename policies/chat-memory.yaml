# yaml-language-server: $schema=./schema.json
# A chat of any length: the model gets the opening, a window of recent messages, and the older turns that matter now.
# Try it: make run POLICY=policies/chat-memory.yaml UPSTREAM=https://api.openai.com/v1
version: 1
stages:
  - use: trim
    keep_messages: 6
    recall:
      model: ${EMBEDDING_MODEL:-text-embedding-3-small}
      top_k: 2
  - use: pii
