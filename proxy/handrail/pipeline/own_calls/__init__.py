"""A stage's own calls, to a helper model or a service, and the shelf on which it keeps what they yield."""
