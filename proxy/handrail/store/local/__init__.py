"""`store: local`: SQLite in the state folder, shared by the processes of one machine."""
