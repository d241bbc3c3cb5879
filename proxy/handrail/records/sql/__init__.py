"""The tables and their queries. Everything here blocks, so it runs off the event loop."""
