"""State that outlives a request. One interface, kept in memory, in SQLite or in Redis."""
