"""Runs a policy: chains of stages, attempts at upstreams, and the turn loop. It knows no particular stage."""
