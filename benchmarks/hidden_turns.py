"""What a tool that Handrail runs adds to a request's time, on loopback. Usage: python -m benchmarks.hidden_turns"""

import secrets
import statistics
import sys
import tempfile
import time
from pathlib import Path

import httpx2
import yaml

from benchmarks.servers import Server, serving_policy
from handrail.testing import Say, Seen, tool_use, user
from handrail.testing.scripted import ScriptedServer

_REQUESTS = 200
_MCP_SERVER = [sys.executable, str(Path(__file__).parent.parent / "policies/mcp_server.py")]
_STAGES = [
    {"use": "shell"},
    {"use": "todo_list"},
    {"use": "mcp", "servers": {"calendar": {"command": _MCP_SERVER}}},
    {"use": "pii"},
]
# Each has its call, the result that shows that it ran, and whether every request has a session of its own.
_CASES = {
    "No tool call": (None, "", False),
    "`write_todos`": (("write_todos", '{"todos": []}'), "0 of 0 completed", False),
    "An MCP tool, over stdio": (("days_between", '{"start": "2027-01-01", "end": "2027-02-12"}'), "42", False),
    "`shell`, in a running shell": (("shell", '{"command": "echo $((6 * 7))"}'), "42", False),
    "`shell`, in a new one": (("shell", '{"command": "echo $((6 * 7))"}'), "42", True),
}


def _model(seen: Seen) -> Say:
    call = _CASES[seen.messages[0].text][0]
    return Say(calls=[tool_use(*call)]) if call and len(seen.messages) == 1 else Say(f"Result: {seen.last}")


def _milliseconds(client: httpx2.Client, name: str) -> float:
    _, result, is_new = _CASES[name]
    headers = {"x-session-id": secrets.token_hex(8) if is_new else name}
    started = time.perf_counter()
    reply = client.post("/v1/chat/completions", json={"model": "m", "messages": [user(name)]}, headers=headers)
    took = time.perf_counter() - started
    if not reply.is_success or result not in reply.json()["choices"][0]["message"]["content"]:
        sys.exit(f"Unexpected reply: {reply.text}")
    return took * 1000


def _report(handrail: Server) -> None:
    print("| Request | Median, ms | 99th percentile, ms | Added, ms | Handrail's CPU, ms |\n" + "| --- " * 5 + "|")
    medians = []
    with httpx2.Client(base_url=handrail.url, timeout=60, trust_env=False) as client:
        for name in _CASES:
            _milliseconds(client, name)
            handrail.settle(quiet=2)  # The first record opens the database a moment later, which takes a second.
            before = handrail.cpu_seconds()
            times = [_milliseconds(client, name) for _ in range(_REQUESTS)]
            cpu = (handrail.cpu_seconds() - before) * 1000 / _REQUESTS
            medians.append(statistics.median(times))
            worst = statistics.quantiles(times, n=100)[-1]
            print(f"| {name} | {medians[-1]:.1f} | {worst:.1f} | {medians[-1] - medians[0]:.1f} | {cpu:.1f} |")
    print(f"\nA shell starts in {medians[-1] - medians[-2]:.0f} ms.")


def main() -> None:
    model = ScriptedServer()
    model.says(_model)
    with tempfile.TemporaryDirectory() as folder:
        policy = Path(folder, "policy.yaml")
        policy.write_text(yaml.safe_dump({"version": 1, "upstreams": {"mock": {"url": model.url}}, "stages": _STAGES}))
        with serving_policy(policy) as handrail:
            _report(handrail)
    model.stop()


if __name__ == "__main__":
    main()
