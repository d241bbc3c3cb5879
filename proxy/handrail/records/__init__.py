"""The database of keys, requests and spend. Guards do not depend on it: their state is in the store.

All that needs SQLAlchemy is under `sql/`, which is imported and run in threads.
"""
