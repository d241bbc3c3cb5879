"""What `handrail run` is made of: the command, its proxy, and what each known client needs to find it."""
