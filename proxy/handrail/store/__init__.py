"""State that replicas share. One interface, in memory and on Redis."""
