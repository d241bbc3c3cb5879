"""The CEL conditions that operators write, and the variables that conditions and templates can read."""
