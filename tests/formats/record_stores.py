"""Leaves state of every kind in a store, and saves it with what each client knows and will send next."""

import json
import os
import socket
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from unittest import mock

from handrail.store.local.folder import open_folder
from handrail.testing import Say, assistant, result, tool_use, user
from handrail.testing.conversations import tools_in
from handrail.testing.replies import Raw
from handrail.testing.scripted import HANG
from tests.formats.stores import LocalSample, RedisSample
from tests.formats.world import ADMIN, SAMPLES, STORE_POLICY, decide, message_of, request, send, serving, waiting
from tests.support.gateway import eventually

_RESPONSES = "/v1/responses"
_CHAT = [
    *(user("Hello."), assistant("Hello to you.")),
    *(user("My parrot is green."), assistant("A green parrot.")),
    *(user("My boat is slow."), assistant("A slow boat.")),
    *(user("It rains."), assistant("Take a coat.")),
]


def record(folder):
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, HANDRAIL_STATE_DIR=scratch))
        if is_local := folder.name.startswith("local"):
            open_folder(Path(scratch))
        store = stack.enter_context(closing((LocalSample if is_local else RedisSample)(Path(scratch))))
        with serving(SAMPLES / store.keyless_policy, **store.env) as (gateway, http):
            known = {"keyless": request("a key of its own", [user("Hello.")], "s")}
            message_of(send(http, known["keyless"]))
            known["keyless value"] = request("another key", [user("I am ann@example.org.")], "s")
            send(http, known["keyless value"])
            known["keyless masked"] = gateway.model.seen[-1].last
        gateway, http = stack.enter_context(serving(STORE_POLICY, ["Nadia Okafor"], **store.env))
        clients = _Clients(gateway, http, store, stack)
        for story in (clients.counts, clients.values, clients.notes, clients.memos, clients.items, clients.quotas):
            known |= story()
        known |= clients.waits()
        http.get("/admin/decisions", headers=ADMIN)  # It saves the feed.
        store.save(folder)
        (folder / "clients.json").write_text(json.dumps(known, indent=1, ensure_ascii=False) + "\n")


class _Clients:
    """Each method gives, by name, requests that are yet to be sent, and texts that a provider has kept."""

    def __init__(self, gateway, http, store, stack):
        self._gateway, self._http, self._store, self._stack = gateway, http, store, stack

    def counts(self):
        session = request("session", [user("Hello.")], "s")
        self._ask(session, "Hello.")
        history = [user("Work."), *self._step("run", [user("Work.")], "work")]
        self._step("run", history, "work")
        return {"session": session, "run": request("run", history)}

    def values(self):
        call, done = self._step("values", [user("Write to ann@example.org or call 13800138000.")], "find")
        masked = self._gateway.model.seen[-1]
        self._ask(request("values", [call, done]), "Done.")
        known = {
            "masked": masked.last,
            "placeholder": masked.placeholders[0],
            "same values": request("values", [user("Write to ann@example.org or call 13800138000.")]),
            "continued": request("values", [call, done]),
            "forked": request("values", [call, {**done, "content": "another result"}]),
        }
        # Only the first message has the value, and the next request has trimmed it away.
        for name, addresses in (("plain", ["bo@example.org"]), ("ambiguous", ["cy@example.org", "di@example.org"])):
            for address in addresses:
                opening = [user(f"I am {address}."), assistant("Hello.")]
                reply = self._ask(request("values", [*opening, user(name)]), "Welcome.")
            known[name] = request("values", [user(name), reply, user("Who am I?")])
            known[f"{name} placeholder"] = self._gateway.model.seen[-1].placeholders[0]
        return known

    def notes(self):
        refused, todos = Say(calls=[tool_use("delete")]), [{"content": "Feed the parrot", "status": "pending"}]
        reply = self._ask(request("hidden", [user("Tidy up.")]), refused, "Archived.")
        first = self._respond("hidden", "Tidy up.", refused, {"id": "resp_last", "status": "completed", "output": []})
        mixed = Say(calls=[tool_use("delete"), kept := tool_use("archive")])
        self._respond("hidden", "Tidy up.", mixed, conversation="conv_1")
        output = {"type": "function_call_output", "call_id": kept.id, "output": "Archived."}
        own = self._respond("hidden", "Hours", previous_response_id="resp_of_the_provider")
        routed = self._respond("route", "Hello.", "Hello.")
        self._ask(request("todos", [user("Plan.")], "s"), Say(calls=[tool_use("write_todos", todos=todos)]), "Planned.")
        known = {
            "hidden": request("hidden", [user("Tidy up."), reply, user("Thanks.")]),
            "at the provider": request("hidden", path=_RESPONSES, input="Thanks.", previous_response_id=first),
            "owed": request("hidden", path=_RESPONSES, input=[output], conversation="conv_1"),
            "after our own": request("hidden", path=_RESPONSES, input="Thanks.", previous_response_id=own),
            "route": request("route", path=_RESPONSES, input="Again.", previous_response_id=routed),
            "todos": request("todos", [user("Go on.")], "s"),
            "state": request("state", [user("Hello.")], "s"),
            "server": request("server", [user("Hello.")], "s", model="pooled"),
        }
        self._ask(known["state"], "Hello.")
        self._ask(known["server"], "Hello.")
        return known

    def memos(self):
        self._step("tools", [user("Look.")], "search", session="s")
        self._step("tools", [user("Read.")], "fetch", session="s")
        first = self._step("tools", [user("Poll.")], "poll")
        second = self._step("tools", [user("Poll."), *first], "poll")
        tools = tools_in("chat", {"clock": "The time", "map": "Places", "mail": "Letters"})
        picked = self._step("selector", [user("Where?")], "map", '["map"]', tools=tools)
        return {
            "tools": request("tools", [user("Again.")], "s"),
            "loop": request("tools", second),
            "selector": request("selector", [user("Where?"), *picked], tools=tools),
        }

    def items(self):
        self._gateway.lookup.says({"plan": "pro"})
        history = [user("Read."), *self._step("stamp", [user("Read.")], "read")]
        history += [self._ask(request("stamp", history), "Read."), user("Thanks.")]
        known = {}
        for name, sent, replies in (
            ("summary", request("summary", [*_CHAT, user("And?")]), ["A parrot and a boat.", "Nothing."]),
            ("recall", request("recall", [*_CHAT, user("Is my parrot green?")]), ["Yes."]),
            ("lookup", request("lookup", [user("Hello.")], user="u-1"), ["Hello."]),
            ("cache", request("cache", [user("Hello.")], temperature=0.7), ["The first answer."]),
            ("names", request("names", [user("Please thank Nadia Okafor for me.")]), ["I will."]),
        ):
            self._ask(sent, *replies)
            known[name] = sent
        verdict = request("verdict", [user("Write a poem.")])
        self._gateway.model.says('{"flagged": true}')
        assert send(self._http, verdict).status_code == 403
        vectors = request("recall", [*_CHAT, user("Is my boat slow?")])
        return known | {"verdict": verdict, "vectors": vectors, "stamp": request("stamp", history)}

    def quotas(self):
        known = {
            "rate": request("rate", [user("Hi")], user="u-1"),
            "budget": request("budget", [user("Hi")], max_tokens=5),
        }
        for sent in known.values():
            self._ask(sent, "Hello.")
        return known

    def waits(self):
        known = {name: request("approval", [user(f"Pay, {name}.")], name) for name in ("decided", "pending")}
        self._gateway.model.says(lambda _: Say(calls=[tool_use("pay", amount=70)]))
        with self._begun(known["decided"]):
            id = eventually(lambda: waiting(self._http))[0]["id"]
        eventually(lambda: "handrail_requests_in_flight 0" in self._http.get("/metrics").text)
        assert decide(self._http, id, "edit", arguments={"amount": 40}).is_success
        self._stack.enter_context(self._begun(known["pending"]))
        eventually(lambda: waiting(self._http))

        making, calls = request("cache", [user("Take your time.")]), len(self._gateway.model.seen)
        self._gateway.model.says(Raw([], wait_before_headers=HANG))
        self._stack.enter_context(self._begun(making))
        eventually(lambda: len(self._gateway.model.seen) > calls)
        return known | {"decided id": id, "making": making}

    def _ask(self, sent, *replies):
        self._gateway.model.says(*replies)
        return message_of(send(self._http, sent))

    def _step(self, key, history, tool, *helper_replies, **more):
        """A call of the model's, and its result."""
        call = self._ask(request(key, history, **more), *helper_replies, Say(calls=[tool_use(tool)]))
        return [call, result(call["tool_calls"][0]["id"], "a result")]

    def _respond(self, key, text, *replies, **more):
        self._gateway.model.says(*replies)
        return send(self._http, request(key, path=_RESPONSES, input=text, **more)).json()["id"]

    def _begun(self, sent):
        """A request whose reply is never read."""
        body, url = sent["body"].encode(), self._http.base_url
        headers = {**sent["headers"], "host": url.host, "content-length": len(body)}
        lines = [f"POST {sent['path']} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
        connection = socket.create_connection((url.host, url.port))
        connection.sendall("\r\n".join([*lines, "", ""]).encode() + body)
        return closing(connection)
