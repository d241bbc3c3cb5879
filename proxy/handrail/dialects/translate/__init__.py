"""Translations between dialects, for an upstream that does not speak the client's.

Each dialect reads and writes one intermediate form: `request.py` has it for requests, and `reply.py` for replies.
`translation.py` joins the client's dialect to the upstream's. No dialect knows another.
"""
