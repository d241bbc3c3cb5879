"""The drill's policy, and the ways to break it on purpose."""

from typing import Any

KEYS = ("support", "coding", "search", "rated", "budgeted")
ADMIN_KEY = "key-of-the-admin"
FORBIDDEN_TOOL = "delete_account"

CALLS_PER_SESSION = 6
RATE, RATE_WINDOW = 20, 10
BUDGET, BUDGET_WINDOW = 10_000, 20
SESSION_TTL = 20  # Short, so that keys expire many times over in one run.
DRAIN_TIMEOUT = 10  # Shorter than a long stream, so that some finish and some are interrupted.

BREAKS = {
    "pii": "pii is in shadow",
    "tool_rules": "tool_rules is in shadow",
    "sessions": "all clients name the same session",
    "store": "each replica counts for itself",
    "database": "each replica keeps its records in memory",
    "persistence": "Redis restarts empty",
    "fallback": "there is no fallback",
    "expiry": "sessions are kept for a day",
    "leak": "a stage keeps memory and sockets",
    "hang": "a stage never answers some requests",
}


def policy(store: str, database: str, upstreams: list[str], broken: list[str], revision: int) -> dict[str, Any]:
    *main, spare = upstreams
    stages: list[dict[str, Any]] = [
        {"use": "model_call_limit", "per_session": CALLS_PER_SESSION, "action": "deny"},
        {"use": "rate_limit", "requests": RATE, "window": RATE_WINDOW, "when": 'key.name == "rated"'},
        {"use": "budget", "tokens": BUDGET, "window": BUDGET_WINDOW, "when": 'key.name == "budgeted"'},
        {"use": "tool_rules", "rules": [{"tools": [FORBIDDEN_TOOL]}]},
        {"use": "fallback", "models": ["spare"]},
        {"use": "pii"},
    ]
    for stage in stages:
        if stage["use"] in broken:
            stage["mode"] = "shadow"
    if "sessions" in broken:  # The one session would be spent at once, and nobody would get any value.
        stages[0]["mode"] = "shadow"
    stages += [{"use": f"benchmarks.drill.saboteurs:{name.title()}"} for name in ("leak", "hang") if name in broken]
    return {
        "version": 1,
        "upstreams": {"main": {"urls": main, "breaker": {"cooldown": 2}}, "spare": {"url": spare}},
        "default_upstream": "main",
        "models": {"usual": {"set": {"revision": revision}}, "spare": {"upstream": "spare"}},
        "store": "memory" if "store" in broken else store,
        "database": "memory" if "database" in broken else database,
        "admin_key": ADMIN_KEY,
        "secret": "the secret of the drill, which guards nothing",
        "keys": [{"name": name, "key": f"key-of-{name}"} for name in KEYS],
        "sessions": {"ttl": 86400 if "expiry" in broken else SESSION_TTL},
        "drain_timeout": DRAIN_TIMEOUT,
        "stages": stages,
    }
