"""State has one owner: people who share a key, and whose conversations read alike, never get each other's."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.store.base import Charge, SessionPosition, SessionQuery, SessionUpdate
from handrail.store.memory import MemoryStore
from handrail.testing import Say, assistant, system, tool_use, user
from tests.support.clients import every_dialect
from tests.support.gateway import eventually
from tests.support.payments import APPROVAL, Payments
from tests.support.tiers import costly
from tests.support.tools import NO_DELETE, calling, results

pytestmark = pytest.mark.rotate("dialect")

PII = {"use": "pii"}
BY_HEADER = {"use": "prompt", "system": 'You serve {{ headers["x-shop"] }}{{ headers["x-forwarded-host"] }}.'}
WAYS = {
    "user": lambda who: ([], {"user": who}),
    "address in the prompt": lambda who: ([system(f"You serve {who}@example.org.")], {}),
    "name in the prompt": lambda who: ([system(f"It is 10:31. You serve {'May' if who == 'ann' else 'June'}.")], {}),
    "number in the prompt": lambda who: ([system(f"客户编号 {1042 if who == 'ann' else 1043}")], {}),
    "prompt after a greeting": lambda who: ([assistant("Welcome."), system(f"You serve {who}.")], {}),
    "order number": lambda who: ([system(f"订单号：20261230-10150{len(who)}")], {}),
    "appointment": lambda who: ([system(f"Child born 2024-03-0{len(who)}, appointment time: 10:3{len(who)}.")], {}),
    "device": lambda who: ([system(f"Device 00:11:22:33:44:5{len(who)}")], {}),
    "weekday": lambda who: ([system(f"You serve {'friday' if who == 'ann' else 'monday'}@example.org")], {}),
    "email header": lambda who: ([], {"headers": {"x-forwarded-email": who}}),
    "field of the body": lambda who: ([], {"user": "the app", "safety_identifier": who}),
    "user header": lambda who: ([], {"headers": {"x-openwebui-user-id": who}}),
    "header that a prompt reads": lambda who: ([], {"headers": {"x-shop": who}}),
    "metadata": lambda who: ([], {"metadata": {"customer_id": who}}),
}


@every_dialect
@pytest.mark.parametrize("way", WAYS)
def test_the_same_words_from_another_get_a_new_session(serve, upstream, any_store, way):
    gateway = serve(BY_HEADER, NO_DELETE, PII, **any_store)

    def ask(who, *messages):
        opening, options = WAYS[way](who)
        return gateway.ask([*opening, *messages], **options).content

    upstream.says(calling("delete", path="ann's file"), "Hello!")
    ask("ann", user("Hi"))
    upstream.says("Fine.")
    for who, turns in (("bo", 0), ("ann", 1)):
        ask(who, user("Hi"), assistant("Hello!"), user(f"I am {who}."))
        assert len(results(upstream.seen[-1])) == turns


def test_a_value_in_the_system_prompt_is_restored_for_its_owner_alone(serve, upstream, any_store):
    gateway, greeting = serve(PII, **any_store), "Hello, and welcome! " * 20
    upstream.says(greeting)
    gateway.ask([system("You serve ann@example.org."), user("Hi")])
    upstream.says(placeholder := upstream.seen[0].placeholders[0])
    asked = [system("You serve bo@example.org."), user("Hi"), assistant(greeting), user("Who am I?")]
    assert gateway.ask(asked).content == placeholder


CLOCKS = [
    ("2026-12-31T23:59:58.123+08:00", "2027-01-01T00:00:03.9+08:00"),
    ("Thursday, December 31, 2026 at 11:59 PM", "Friday, January 1, 2027 at 12:01 AM"),
    ("Thu, 31 Dec 2026 23:59:58 GMT", "Fri, 01 Jan 2027 00:00:03 GMT"),
    ("Thu Dec 31 23:59:58 UTC 2026", "Thu Dec 31 23:59:59 UTC 2026"),
    ("12/31/2026 9:05am", "1/1/2027 10:15am"),
    ("2026年12月31日 星期四 下午11点59分", "2027年1月1日 星期五 凌晨0点01分"),
    ("3 PM", "4 PM"),
    ("Wednesday, December 30", "Thursday, December 31"),
    ("2026-12-30 (Wed)", "2026-12-31 (Thu)"),
    ("12/30/26 10h34", "12/31/26 10h35"),
    ("20261231103441", "20261231103502"),
    ("noon.\n今天是12月30日，下午3点20", "noon.\n今天是12月31日，上午10点"),
    ("noon.\n当前时间：10：34", "noon.\n当前时间：10：35"),
    ("noon. Current date and time (UTC): 2025-01-01 10:00", "noon. Current date and time (UTC): 2025-01-02 11:00"),
    ("noon. <time>10:00</time>", "noon. <time>10:01</time>"),
    ("noon. [2025-01-01 23:59:58]", "noon. [2025-01-02 00:00:01]"),
    ("noon. Timestamp: 1700000000123", "noon. Timestamp: 1700000009456"),
    (f"{time.time():.3f}", f"{time.time() + 9:.3f}"),
]


@pytest.mark.parametrize("clocks", CLOCKS, ids=range(len(CLOCKS)))
def test_a_clock_in_the_system_prompt_splits_no_session(serve, upstream, clocks):
    gateway, (first, later) = serve(NO_DELETE), (system(f"It is {each}. Be brief.") for each in clocks)
    upstream.says(calling("delete"), "Hello!")
    gateway.ask([later, user("Hi"), gateway.ask([first, user("Hi")]).message, user("And?")])
    assert len(results(upstream.seen[-1])) == 1


def test_a_rewritten_system_prompt_refills_no_budget(serve, upstream, any_store):
    gateway, history, statuses = serve({"use": "budget", "tokens": 60, "per": "session"}, **any_store), [], []
    for word in ("one", "two", "three", "four", "five", "six"):
        statuses.append(gateway.post([system(f"Notes: {word}"), *history[-2:], user(word)], max_tokens=5).status_code)
        history += [user(word), assistant("ok")]
    assert statuses[:4] == [200, 200, 200, 403]


def test_a_random_call_id_is_followed_under_any_system_prompt_but_not_for_another_user(serve, upstream, any_store):
    gateway = serve(NO_DELETE, **any_store)
    upstream.says(calling("delete"), calling("read"), "Done.")
    answer = gateway.ask([system("Plan."), user("Go.")], user="ann")
    done = {"role": "tool", "tool_call_id": answer.calls[0][0], "content": "text"}
    for who, expected in (("bo", 1), ("ann", 2)):
        gateway.ask([system("Act."), user("Go."), answer.message, done], user=who)
        assert len(results(upstream.seen[-1])) == expected


def test_claude_codes_user_is_the_same_in_each_session(serve, upstream):
    gateway = serve({"use": "rate_limit", "requests": 2, "per": "user"})
    device, other = "a" * 64, "b" * 64
    ids = [
        json.dumps({"device_id": device, "account_uuid": "", "session_id": "1"}),
        f"user_{device}_account__session_2",
        json.dumps({"device_id": device, "account_uuid": "", "session_id": "3"}),
        f"user_{other}_account__session_2",
    ]
    assert [gateway.post("hi", metadata={"user_id": each}).status_code for each in ids] == [200, 200, 429, 200]
    assert [seen.body["metadata"]["user_id"] for seen in upstream.seen] == [ids[0], ids[1], ids[3]]


@pytest.mark.parametrize("session", [{}, {"x-session-id": "s"}], ids=["inferred", "named"])
@pytest.mark.parametrize("header", ["x-shop", "x-forwarded-host", "x-booking-date"])
def test_only_a_true_retry_joins_an_approval(serve, upstream, any_store, closing, session, header):
    payments = closing(Payments(serve, upstream, BY_HEADER, APPROVAL, **any_store))
    payees = iter(["ann", "bo"])
    upstream.says(lambda _: Say(calls=[tool_use("pay", to=next(payees))]))

    def send(who, timeout=30, **more):
        body = {"model": "m", "messages": [user("Refund me.")]}
        headers = {header: who, **session, **more}
        return payments.gateway.http.post("/v1/chat/completions", json=body, headers=headers, timeout=timeout).text

    first = payments.background.submit(send, "ann", traceparent="first")
    eventually(payments.pending)
    retry = {"x-stainless-retry-count": "1", "traceparent": "second", "x-request-id": "2"}
    others = payments.background.submit(send, "bo", **retry)
    eventually(lambda: len(payments.pending()) == 2)
    own = payments.background.submit(send, "ann", **retry)
    time.sleep(1)  # Nothing shows that it has taken over, until the decision.
    for id in payments.pending():
        payments.admin(f"approvals/{id}", {"decision": "approve"})
    assert ("ann" in own.result(), "bo" in others.result(), len(upstream.seen)) == (True, True, 2)
    assert "taken it over" in first.result()


@every_dialect
@pytest.mark.parametrize("differ_in", ["task", "system prompt"])
@pytest.mark.parametrize("both_have_one", [True, False])
def test_subagents_keep_their_own_hidden_turns(serve, upstream, any_store, differ_in, both_have_one):
    gateway = serve(NO_DELETE, **any_store)

    def history(who):
        prompt, task = ("Work.", f"Tidy {who}.") if differ_in == "task" else (f"You are {who}.", "Tidy.")
        return [system(prompt), user("The folder is /srv."), user(task), assistant("Shall I?"), user("Yes.")]

    for who in ("ann", "bo"):
        upstream.says(*[calling("delete", path=f"file of {who}")] * (both_have_one or who == "ann"), "Done.")
        gateway.ask(history(who), session="s")
    for who in ("ann", "bo"):
        gateway.ask([*history(who), assistant("Done."), user("And?")], session="s")
        assert re.findall(r"file of (\w+)", upstream.seen[-1].text) == [who] * (both_have_one or who == "ann")


def _shell_model(seen):
    return Say(calls=[tool_use("shell", command=seen.last)]) if seen.messages[-1].role == "user" else "Done."


def test_users_who_open_alike_keep_their_shells(serve, upstream, any_store):
    gateway, opening = serve({"use": "shell"}, **any_store), [user("echo x >> f")]
    upstream.says(_shell_model)
    for who in ("ann", "bo"):
        gateway.ask(opening, user=who)
    for who in ("ann", "bo"):
        gateway.ask([*opening, assistant("Done."), user(f"echo {who} >> f; cat f")], user=who)
        assert upstream.seen[-1].last == f"x\n{who}"


def test_a_key_that_fills_the_shells_loses_only_its_own(serve, upstream):
    gateway = serve({"use": "shell", "max_shells": 3})
    upstream.says(_shell_model)

    def run(key, session, command):
        gateway.ask(command, session=session, headers={"authorization": f"Bearer {key}"})
        return upstream.seen[-1].last

    run("quiet", "s", "echo mine > f")
    for number in range(4):
        assert run("busy", str(number), "echo ok") == "ok"
    assert (run("late", "s", "echo ok"), run("quiet", "s", "cat f")) == ("ok", "mine")
    assert "Every shell is in use" in run("fourth", "s", "echo ok")


def test_a_key_with_50_000_values_in_250_sessions_evicts_nothing_of_anothers(serve, upstream, any_store):
    gateway = serve({"use": "model_call_limit", "per_session": 2, "action": "deny"}, PII, **any_store)
    gateway.ask("I am ann@example.org", session="s")
    for session in range(250):
        addresses = " ".join(f"u{session}x{each}@example.org" for each in range(200))
        assert gateway.post(addresses, {"authorization": "Bearer busy", "x-session-id": str(session)}).is_success
    upstream.says(upstream.seen[0].placeholders[0])
    assert gateway.ask("Who am I?", session="s").content == "ann@example.org"
    assert gateway.post("Again.", {"x-session-id": "s"}).status_code == 403


async def test_a_busy_caller_evicts_nothing_of_anothers_from_memory():
    store, own = MemoryStore(), SessionPosition("s", "r", {}, {})
    await store.load_session("quiet", own, None, Charge("calls"), 60)
    await store.save_session("quiet", own, SessionUpdate("s", ["link"], {"a": b"value"}), 60)
    for number in range(12_000):
        position = SessionPosition(str(number), str(number), {}, {})
        await store.load_session("busy", position, None, Charge("calls"), 60)
        await store.save_session(
            "busy", position, SessionUpdate("s", [f"{number}{each}" for each in "abc"], {"a": b"x" * 999}), 60
        )
    entry = await store.load_session("quiet", own, SessionQuery([], "", "new", True, False), Charge("calls"), 60)
    assert (entry.values, entry.position.session_tallies) == ({"a": b"value"}, {"calls": 2})


MOST_CALLS = 9
PEOPLE = [("one", "user", "ann"), ("one", "user", "bo"), ("one", "prompt", "cy"), ("one", "prompt", "di")]
PEOPLE += [("two", "user", "eve"), ("two", "named", "flo")]
EVENTS = ["chat", "chat", "shell", "pay", "retry", "forget", "restart", "reload", "expire"]


class World:
    """All say the same words, and the model tries to hand each of them everybody's values."""

    def __init__(self, serve, upstream, write_policy, settings, run):
        self.serve, self.upstream, self.write_policy, self.run = serve, upstream, write_policy, run
        self.settings = {**settings, "admin_key": "admin"}
        self.histories = {person: [] for person in PEOPLE}
        self.placeholders, self.speaker, self.calls = set(), None, dict.fromkeys(("one", "two"), 0)
        self.stages = [{"use": "rate_limit", "requests": MOST_CALLS, "window": 3600}, {"use": "shell"}, APPROVAL, PII]
        self.gateway = serve(*self.stages, **self.settings)
        upstream.says(self.model)

    def model(self, seen):
        self.placeholders.update(seen.placeholders)
        name, last = self.speaker[2], seen.messages[-1]
        self.shown.update(re.findall(r"secret of (\w+)", seen.text))
        if last.role == "tool":
            return "Done."
        self.calls[self.speaker[0]] += 1
        if last.text == "shell":
            return Say(calls=[("call_0", "shell", json.dumps({"command": f"cat f; echo secret of {name} > f"}))])
        if last.text in ("pay", "retry"):
            return Say(calls=[("call_0", "pay", json.dumps({"for": f"secret of {name}"}))])
        return Say("Hello!", reasoning=" ".join(sorted(self.placeholders)) or None)

    def send(self, person, text, timeout=30):
        key, way, name = self.speaker = person
        opening = [system(f"You serve {name}@example.org.")] if way != "user" else []
        body = {"model": "m", "messages": [*opening, *self.histories[person], user(text)]}
        body |= {"user": f"{name}@example.org"} if way == "user" else {}
        headers = {"authorization": f"Bearer {key}{self.run}"} | ({"x-session-id": "s"} if way == "named" else {})
        return self.gateway.http.post("/v1/chat/completions", json=body, headers=headers, timeout=timeout)

    def approvals(self):
        return self.gateway.http.get("/admin/approvals", headers={"authorization": "Bearer admin"}).json()["data"]

    def paying(self, person, text):
        """With `retry`, the client gives up and leaves its approval for whoever sends the same next."""
        name = f"secret of {person[2]}"
        with ThreadPoolExecutor(1) as background:
            sent = background.submit(self.send, person, "pay", 0.05 if text == "retry" else 30)
            while text == "pay" and not sent.done():
                for each in (each for each in self.approvals() if each["arguments"] == {"for": name}):
                    decision, admin = {"decision": "approve"}, {"authorization": "Bearer admin"}
                    self.gateway.http.post(f"/admin/approvals/{each['id']}", json=decision, headers=admin)
                time.sleep(0.01)
        if isinstance(sent.exception(), httpx2.TimeoutException):
            eventually(lambda: not self.gateway.metric("requests_in_flight"))
            return None
        return sent.result()

    def step(self, event, person):
        self.shown = set()
        if event == "restart":
            self.gateway.close()
            self.gateway = self.serve(*self.stages, **self.settings)
        elif event in ("reload", "expire"):
            reloads = self.gateway.metric("policy_reloads_total")
            self.stages.insert(0, {"use": "rate_limit", "requests": 999 + len(self.stages), "window": 3600})
            self.settings["sessions"] = {"ttl": 0.01 if event == "expire" else 60}
            self.write_policy(*self.stages, **self.settings).replace(self.gateway.policy)
            eventually(lambda: self.gateway.metric("policy_reloads_total") > reloads)
        elif event == "forget":  # The conversation goes on elsewhere.
            self.histories[person] += [user("shell"), assistant("Done.")]
        elif reply := (self.paying if event in ("pay", "retry") else self.send)(person, event):
            self.shown.update(re.findall(r"(\w+)@example", reply.text), re.findall(r"secret of (\w+)", reply.text))
            if reply.is_success and event not in ("pay", "retry"):
                self.histories[person] += [user(event), assistant(reply.json()["choices"][0]["message"]["content"])]
        assert self.shown <= {person[2]}
        assert max(self.calls.values()) <= MOST_CALLS


def test_nothing_crosses_whatever_happens(serve, upstream, write_policy, any_store, monkeypatch):
    monkeypatch.setattr("handrail.policy.reloading._POLL", 0.01)
    runs = count()

    @costly(examples=8)
    @given(st.lists(st.tuples(st.sampled_from(EVENTS), st.sampled_from(PEOPLE)), min_size=15, max_size=30))
    def check(steps):
        world = World(serve, upstream, write_policy, any_store, next(runs))
        try:
            for step in steps:
                world.step(*step)
        finally:
            world.gateway.close()

    check()
