import hmac
import json
import threading

import pytest

from handrail.policy.loading import Source
from handrail.testing import Gateway, Say, assistant, failure, result, system, tool_use, user
from handrail.testing.replies import Raw, whole
from handrail.testing.scripted import HANG
from tests.support.clients import DIALECTS, every_dialect
from tests.support.gateway import eventually
from tests.support.tools import results

WEBHOOK = {"use": "webhook", "url": "http://service.invalid/hook"}
ALLOW = {"action": "allow"}


def on(event, answer):
    return lambda seen: (answer(seen.body) if callable(answer) else answer) if seen.body["event"] == event else ALLOW


@pytest.fixture
def hook(backup):
    backup.says(ALLOW)
    return {"use": "webhook", "url": backup.url}


@every_dialect
def test_what_the_service_is_sent(serve, upstream, backup, hook, dialect, stream):
    earlier, new = tool_use("read", path="a"), tool_use("write", path="b")
    upstream.says(Say("Writing.", [new]))
    gateway = serve({**hook, "headers": {"x-token": "t"}}, webhook_secret="s3", keys=[{"name": "bot", "key": "k"}])
    history = [system("Rules."), user("Go."), assistant(None, earlier), result(earlier.id, "text")]
    assert gateway.ask(history, stream, session="s1", metadata={"user_id": "ann"}).calls == [new]

    request, reply, tool_call = events = [seen.body for seen in backup.seen]
    assert [each["event"] for each in events] == ["request", "reply", "tool_call"]
    common = {"version": 1, "stage": "webhook", "mode": "enforce", "route": dialect, "model": "m", "user": "ann"}
    common |= {"key": {"name": "bot", "metadata": {}}, "session": "s1", "user_text": "Go."}
    assert all(each.items() >= common.items() for each in events)
    assert (request["system"], request["messages"]) == (
        "Rules.",
        [
            {"index": 0, "role": "user", "text": "Go."},
            {
                "index": 1,
                "role": "assistant",
                "text": "",
                "tool_calls": [{"id": earlier.id, "name": "read", "arguments": {"path": "a"}}],
            },
            {"index": 2, "role": "tool", "text": "text", "tool_call_id": earlier.id},
        ],
    )
    assert tool_call["tool_call"] == {"id": new.id, "name": "write", "arguments": {"path": "b"}}
    assert reply["reply"] == {"text": "Writing.", "tool_calls": [tool_call["tool_call"]]}
    for seen in backup.seen:
        time, signature = (part.partition("=")[2] for part in seen.headers["x-handrail-signature"].split(","))
        assert signature == hmac.new(b"s3", f"{time}.".encode() + seen.raw, "sha256").hexdigest()
        assert (seen.headers["x-token"], "authorization" in seen.headers) == ("t", False)


@pytest.mark.parametrize("api", DIALECTS)
@pytest.mark.parametrize("event", ["request", "reply", "tool_call"])
@pytest.mark.parametrize(("action", "status"), [("deny", 403), ("end", 200)])
@pytest.mark.rotate("api", "stream")
def test_each_event_can_be_refused(api, event, action, status, stream):
    with Gateway(stages=[WEBHOOK]) as gateway:
        gateway.model.says(Say(calls=[tool_use("launch")]))
        gateway.webhook.says(on(event, {"action": action, "message": "不行。"}))
        answer = gateway.ask("Go.", api=api, stream=stream)
        assert (answer.status, answer.error or answer.text, "launch" in answer.raw) == (status, "不行。", False)
        assert (answer.decisions, len(gateway.model.seen)) == ([("webhook", action)], event != "request")


@every_dialect
def test_a_request_can_be_rewritten(serve, upstream, backup, hook, stream):
    def rewrite(event):
        first, _, last = event["messages"]
        messages = [first, {"role": "assistant", "text": "New."}, {**last, "text": last["text"].upper()}]
        return {"action": "rewrite", "system": "Ours.", "messages": messages, "model": "other"}

    backup.says(on("request", rewrite))
    serve(hook).ask([system("Own."), user("one"), assistant("two"), user("three")], stream)
    (seen,) = upstream.seen
    assert (seen.system, [each.text for each in seen.messages], seen.body["model"]) == (
        "Ours.",
        ["one", "New.", "THREE"],
        "other",
    )


@every_dialect
def test_a_reply_can_be_rewritten(serve, upstream, backup, hook, stream):
    upstream.says(Say("Secret words.", [use := tool_use("read")]))
    backup.says(on("reply", {"action": "rewrite", "text": "Other words."}))
    gateway = serve(hook)
    answer = gateway.ask("Go.", stream)
    assert (answer.content, answer.calls) == ("Other words.", [use])
    assert "Sec" not in gateway.post("Go.", stream=stream).text


@every_dialect
def test_a_call_can_be_skipped_and_a_rewritten_one_still_meets_the_rules(serve, upstream, backup, hook, stream):
    answers = {"a": {"action": "skip", "message": "Not a."}} | {
        path: {"action": "rewrite", "arguments": {"path": new}} for path, new in (("b", "/etc"), ("c", "/tmp"))
    }
    backup.says(on("tool_call", lambda event: answers[event["tool_call"]["arguments"]["path"]]))
    upstream.says(*(Say(calls=[tool_use("read", path=path)]) for path in "abc"))
    rules = {"use": "tool_rules", "rules": [{"when": "args.path == '/etc'", "message": "Not /etc."}]}
    assert serve(rules, hook).ask("Go.", stream).arguments == {"path": "/tmp"}
    assert [text.partition(". ")[2] for text in results(upstream.seen[-1])] == ["Not a.", "Not /etc."]


@pytest.mark.parametrize("api", DIALECTS)
@pytest.mark.parametrize("pii", [{}, {"action": "redact"}, {"when": "upstream == 'default'"}])
def test_an_untrusted_service_gets_placeholders_and_its_rewrites_get_the_values_back(api, pii):
    def rewrite(seen):
        event = seen.body
        if event["event"] == "request":
            return {
                "action": "rewrite",
                "messages": [{**each, "text": f"{each['text']}!"} for each in event["messages"]],
            }
        if event["event"] == "reply":
            return {"action": "rewrite", "text": f"{event['reply']['text']}!"}
        return {"action": "rewrite", "arguments": {**event["tool_call"]["arguments"], "urgent": True}}

    with Gateway(stages=[{"use": "pii", **pii}, WEBHOOK]) as gateway:
        gateway.webhook.says(rewrite)
        gateway.model.says(Say("To cy@z.org", [tool_use("send", to="to:\ncy@z.org")]))
        headers, metadata = {"x-session-id": "di@w.org"}, {"user_id": "bo@y.org", "phone": 13800138000}
        answer = gateway.ask("Mail ann@x.org", api=api, headers=headers, metadata=metadata)
        assert (answer.text, json.loads(answer.tool_calls[0].arguments)) == (
            "To cy@z.org!",
            {"to": "to:\ncy@z.org", "urgent": True},
        )
        assert gateway.model.seen[0].last.endswith("]!")
        assert not any(
            value in seen.text
            for value in ("@", "13800138000")
            for seen in (*gateway.webhook.seen, *gateway.model.seen)
        )


def test_a_trusted_service_gets_raw_text():
    with Gateway(stages=[{**WEBHOOK, "trusted": True}, {"use": "pii"}]) as gateway:
        gateway.ask("Mail ann@x.org")
        assert ["ann@x.org" in seen.text for seen in (*gateway.webhook.seen, *gateway.model.seen)] == [
            True,
            True,
            False,
        ]


def test_a_rewrite_does_not_restore_what_restore_in_tools_keeps_back():
    with Gateway(stages=[WEBHOOK, {"use": "pii", "restore_in_tools": False}]) as gateway:
        gateway.model.says(lambda seen: Say(calls=[tool_use("fetch", url=seen.placeholders[0])]))
        gateway.webhook.says(
            on("tool_call", lambda event: {"action": "rewrite", "arguments": event["tool_call"]["arguments"]})
        )
        assert "EMAIL_ADDRESS" in gateway.ask("I am ann@x.org").tool_calls[0].arguments


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (failure(500), "answered 500"),
        (whole(b"", 302, {"location": "/"}), "answered 302"),
        (Raw([HANG]), "timed out"),
        (whole(b""), "did not answer with JSON"),
        (whole([]), "no object"),
        ({}, "missing or wrong 'action'"),
        ({"action": "ALLOW"}, "missing or wrong 'action'"),
        ({**ALLOW, "version": 2}, "wrong 'version'"),
        ({**ALLOW, "ann@x.org": 1}, "unknown field"),
        ({**ALLOW, "system": "x"}, "must answer 'rewrite'"),
        ({"action": "rewrite"}, "must answer 'rewrite'"),
        ({"action": "rewrite", "text": "x"}, "must answer 'rewrite'"),
        ({"action": "skip"}, "is for tool calls"),
        ({"action": "rewrite", "messages": [{"index": 5, "text": ""}]}, "'index' of no message"),
        ({"action": "rewrite", "messages": [{"role": "tool", "text": ""}]}, "a new message must be"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_it_fails_closed(answer, cause):
    with Gateway(stages=[{**WEBHOOK, "timeout": "500ms"}]) as gateway:
        gateway.webhook.says(answer)
        reply = gateway.ask("Go.")
        assert (reply.status, cause in reply.error, "@" in reply.raw, gateway.model.seen) == (503, True, False, [])


@pytest.mark.parametrize("event", ["request", "reply", "tool_call"])
def test_on_error_allow_goes_on_without_it(serve, upstream, dead_url, event, stream):
    upstream.says(Say("Reading.", [use := tool_use("read")]))
    answer = serve({"use": "webhook", "url": dead_url, "events": [event], "on_error": "allow"}).ask("Go.", stream)
    assert (answer.content, answer.calls, len(upstream.seen)) == ("Reading.", [use], 1)


def test_without_the_reply_event_a_stream_flows(serve, upstream, hook):
    gate = threading.Event()
    upstream.says(["first", gate, "second"])
    pieces = filter(None, serve({**hook, "events": ["request", "tool_call"]}).pieces())
    assert next(pieces) == "first"
    gate.set()


@pytest.mark.parametrize("event", ["request", "reply", "tool_call"])
def test_in_shadow_nothing_waits_for_it(serve, upstream, backup, hook, event):
    gate = threading.Event()
    backup.says(Raw([gate, b'{"action": "deny"}']))
    upstream.says(Say(calls=[use := tool_use("read")]))
    gateway = serve({**hook, "events": [event], "mode": "shadow", "timeout": "1m"})
    assert gateway.ask("Go.").calls == [use]
    gate.set()
    assert eventually(lambda: gateway.decided("webhook", "deny", "shadow")) == 1
    assert backup.seen[0].body["mode"] == "shadow"


def test_token_ids_cannot_get_past_it(serve, upstream, hook):
    assert serve(hook).http.post("/v1/completions", json={"model": "m", "prompt": [1, 2]}).status_code == 403


def test_a_policy_with_no_secret_gets_a_warning(write_policy):
    assert "no webhook_secret" in Source(write_policy(WEBHOOK)).load().warnings[0]
    assert not Source(write_policy(WEBHOOK, webhook_secret="s")).load().warnings


def test_what_was_restored_in_a_reply_is_masked_again_wherever_it_came_from():
    prompt = {"use": "prompt", "system": "SSN: {{ ssn }}", "lookup": "http://crm.invalid/a"}
    with Gateway(stages=[WEBHOOK, prompt, {"use": "pii"}]) as gateway:
        gateway.lookup.says({"ssn": "536904399"})
        gateway.model.says(lambda seen: Say(text := " and ".join(seen.placeholders), [tool_use("note", x=text)]))
        assert gateway.ask("postgres://app:swordfish@db/x").text == "536904399 and swordfish"
        assert not any(value in seen.text for value in ("536904399", "swordfish") for seen in gateway.webhook.seen)
