"""Handrail: a reverse proxy that enforces guardrails on AI agents.

The public surface is the command line, the HTTP API and the policy file. Modules here are internal.
"""
