"""A gateway whose `pay` tool needs approval, and requests that wait on it."""

import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from handrail.testing import Say
from tests.support.gateway import eventually

ADMIN_KEY = "the-admin-key-for-tests"
APPROVAL = {"use": "approval", "tools": ["pay*"]}


@dataclass
class Held:
    id: str
    request: object

    @property
    def message(self):
        """What the client got in the end."""
        return self.request.result(30).json()["choices"][0]["message"]

    @property
    def released(self):
        return [call["function"]["arguments"] for call in self.message.get("tool_calls") or []]


class Payments:
    """The model asks for a payment, and repeats whatever result it is given."""

    def __init__(self, serve, upstream, *stages, **settings):
        self.gateway = serve(*stages or [APPROVAL], **{"admin_key": ADMIN_KEY, **settings})
        self.background = ThreadPoolExecutor(8)
        self._upstream = upstream

    def admin(self, path, body=None):
        headers = {"authorization": f"Bearer {ADMIN_KEY}"}
        content = json.dumps(body) if body else None  # httpx cannot write a lone surrogate.
        return self.gateway.http.request("POST" if body else "GET", f"/admin/{path}", content=content, headers=headers)

    def pending(self):
        return [approval["id"] for approval in self.admin("approvals").json()["data"]]

    def model_calls(self, arguments, tool="pay", saying=None):
        call = Say(saying, calls=[(f"call_{secrets.token_hex(12)}", tool, arguments)])
        self._upstream.says(call, lambda seen: f"Result: {seen.last}")

    def hold(self, arguments='{"amount": 5}', tool="pay", task="Pay the bill.", saying=None):
        before = set(self.pending())
        self.model_calls(arguments, tool, saying)
        request = self.background.submit(self.gateway.post, task, {"x-session-id": secrets.token_hex(4)})
        return Held(eventually(lambda: set(self.pending()) - before).pop(), request)

    def close(self):
        if not self.gateway.http.is_closed and self.admin("approvals").is_success:
            for id in self.pending():
                self.admin(f"approvals/{id}", {"decision": "reject"})
        self.background.shutdown(wait=False)


def decide(desk, decision, **more):
    return desk.admin(f"approvals/{eventually(desk.pending)[0]}", {"decision": decision, **more})
