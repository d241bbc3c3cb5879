"""Two replicas and Redis under mixed load, while things are killed. See docs/internals/drill.md."""
