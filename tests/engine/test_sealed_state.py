"""Signatures, encrypted reasoning and response ids go back to their maker, and to no other."""

import json

import openai
import pytest

from handrail.testing import Say, failure, tool_use, user
from handrail.testing.conversations import tools_in
from handrail.testing.replies import Raw
from tests.support.clients import DIALECTS

FALLBACK = {"use": "fallback", "models": ["spare"]}


def signing(name):
    """A model that seals its reasoning, and signs its call as Gemini does."""

    def reply(seen):
        raw = Say("On it.", [tool_use("f")], "Hm.", f"SEALED-{name}").render(seen)
        signed = b'"extra_content": {"google": {"thought_signature": "SEALED-%b"}}, "type": "function"' % name.encode()
        return Raw([step.replace(b'"type": "function"', signed) for step in raw.steps], 200, raw.headers)

    return reply


class Agent:
    """Sends each reply back whole, as the SDKs' guides say to."""

    def __init__(self, dialect, stream, **fields):
        self.dialect, self.stream, self.fields, self.history = dialect, stream, fields, [user("Go.")]

    def turn(self, gateway):
        getattr(self, f"_{self.dialect}")(gateway)

    def _ask(self, api, final, **fields):
        if not self.stream:
            return api.create(model="m", extra_body=self.fields, **fields)
        with api.stream(model="m", extra_body=self.fields, **fields) as events:
            return getattr(events, final)()

    def _chat(self, gateway):
        message = (
            self._ask(gateway.sdk.chat.completions, "get_final_completion", messages=self.history).choices[0].message
        )
        results = [{"role": "tool", "tool_call_id": call.id, "content": "x"} for call in message.tool_calls or ()]
        self.history += [message.to_dict(exclude_none=True), *(results or [user("Go on.")])]

    def _responses(self, gateway):
        output = self._ask(gateway.sdk.responses, "get_final_response", input=self.history).output
        calls = (item.call_id for item in output if item.type == "function_call")
        results = [{"type": "function_call_output", "call_id": id, "output": "x"} for id in calls]
        self.history += [
            *(item.to_dict(exclude_none=True, warnings=False) for item in output),
            *(results or [user("Go on.")]),
        ]

    def _messages(self, gateway):
        content = self._ask(
            gateway.anthropic.messages, "get_final_message", messages=self.history, max_tokens=9
        ).content
        results = [{"type": "tool_result", "tool_use_id": each.id} for each in content if each.type == "tool_use"]
        said = {"role": "assistant", "content": [block.to_dict(exclude_none=True) for block in content]}
        self.history += [said, user(results or "Go on.")]


def makers_in(seen):
    return [name for name in ("main", "spare") if f"SEALED-{name}" in seen.text] + ["ours"] * (
        "handrail1." in seen.text
    )


@pytest.mark.parametrize("spoken", DIALECTS)
@pytest.mark.rotate("stream")
def test_each_goes_to_its_maker_alone(serve, upstream, backup, with_backup, dialect, spoken, stream, any_store):
    with_backup["upstreams"]["spare"]["speaks"] = [spoken]
    upstream.says(signing("main"), failure(503), signing("main"), failure(503))
    backup.says(signing("spare"))
    agent = Agent(dialect, stream)
    for _ in range(4):  # Each turn at a new replica, which has only the store to go by.
        agent.turn(serve(FALLBACK, **with_backup, **any_store))
    assert list(map(makers_in, upstream.seen)) == [[], ["main"], ["main"], ["main"]]
    assert list(map(makers_in, backup.seen)) == [[], ["spare"]]
    assert "_tr1" not in upstream.seen[-1].text


@pytest.mark.parametrize("dialect", ["responses", "messages"], indirect=True)
@pytest.mark.parametrize("reasoning", ["Hm.", ""])
def test_a_chat_server_gets_its_reasoning_back_even_if_empty(serve, upstream, dialect, stream, reasoning):
    def reply(seen):
        raw, field = Say(calls=[tool_use("f")]).render(seen), b'"reasoning_content": "%b", "role"' % reasoning.encode()
        return Raw([step.replace(b'"role"', field) for step in raw.steps], 200, raw.headers)

    upstream.says(reply)
    agent, gateway = Agent(dialect, stream), serve(main={"speaks": ["chat"]})
    agent.turn(gateway), agent.turn(gateway)
    assert upstream.seen[1].body["messages"][1]["reasoning_content"] == reasoning


def test_thinking_with_no_signature_goes_only_to_its_maker(serve, upstream, backup, with_backup, stream):
    upstream.says(failure(503), "ok", failure(503))
    backup.says(Say("Yes.", reasoning="Unsigned."))
    agent, gateway = Agent("messages", stream), serve(FALLBACK, **with_backup)
    for _ in range(3):
        agent.turn(gateway)
    assert ["Unsigned." in seen.text for seen in upstream.seen + backup.seen] == [False] * 4 + [True]


def test_wrapped_state_is_for_its_caller_alone(serve, upstream):
    upstream.says(signing("main"))
    agent, gateway = Agent("responses", False), serve(main={"speaks": ["messages"]})
    agent.turn(gateway)
    gateway.sdk.with_options(api_key="other").responses.create(model="m", input=agent.history)
    assert makers_in(upstream.seen[1]) == []


@pytest.mark.parametrize("spoken", ["responses", "chat"])
def test_a_previous_response_id_leads_to_its_maker(serve, upstream, backup, with_backup, spoken):
    with_backup["upstreams"]["spare"]["speaks"] = [spoken]
    upstream.says(failure(503), "ok")
    first = serve(FALLBACK, **with_backup).sdk.responses.create(model="m", input="Hi.")
    sdk = serve(FALLBACK, {"use": "pii"}, main={"trusted": True}, **with_backup).sdk
    second = sdk.responses.create(model="m", input="I am ann@x.org", previous_response_id=first.id)
    assert (backup.seen[1].body["model"], "ann@" in backup.seen[1].text) == ("m2", False)
    assert sdk.responses.retrieve(second.id).output_text == "from the backup"
    backup.says(failure(503))
    with pytest.raises(openai.InternalServerError):
        sdk.responses.create(model="m", input="More.", previous_response_id=second.id)
    assert len(upstream.seen) == 1


def test_an_id_does_not_take_a_request_away_from_its_route(serve, upstream, backup, with_backup):
    sdk = serve({"use": "route", "when": "user_text.contains('secret')", "model": "spare"}, **with_backup).sdk
    first = sdk.responses.create(model="m", input="Hi.")
    with pytest.raises(openai.BadRequestError, match="does not have the history"):
        sdk.responses.create(model="m", input="A secret.", previous_response_id=first.id)
    assert (len(upstream.seen), backup.seen) == (1, [])


def test_an_id_leads_to_the_backup_of_a_routed_request(serve, upstream, backup, with_backup):
    upstream.says(failure(503), "ok")
    sdk = serve({"use": "route", "model": "large"}, FALLBACK, **with_backup).sdk
    id = None
    for _ in range(3):
        id = sdk.responses.create(model="m", input="Hi.", previous_response_id=id).id
    assert (len(upstream.seen), len(backup.seen)) == (1, 3)


def test_thinking_stays_when_the_client_respells_a_message(serve, upstream):
    upstream.says(signing("main"))
    sdk = serve(main={"api": "anthropic"}).sdk
    output = [item.to_dict() for item in sdk.responses.create(model="m", input="Go.").output]
    asked = {"type": "message", **user([{"type": "input_text", "text": "Go."}])}
    sdk.responses.create(model="m", input=[asked, *output])
    assert makers_in(upstream.seen[1]) == ["main"]


class Claude:
    """Signs its thinking for all that came before it, and refuses a block that comes back after anything else."""

    def __init__(self, answers=()):
        self.prefixes, self.got, self.answers = {}, [], list(answers)

    def __call__(self, seen):
        body = json.loads(
            seen.raw, object_hook=lambda fields: {k: v for k, v in fields.items() if k != "cache_control"}
        )
        for message in body["messages"]:
            content = message["content"]
            message["content"] = [{"type": "text", "text": content}] if isinstance(content, str) else content
        setup, messages = (seen.system, body.get("tools")), body["messages"]
        blocks = [(at, block) for at, each in enumerate(messages) for block in each["content"]]
        signed = [(at, block["signature"]) for at, block in blocks if "signature" in block]
        if any(self.prefixes[name] != (setup, messages[:at]) for at, name in signed):
            return failure(400, "Invalid `signature` in `thinking` block.")
        self.got = [name for _, name in signed]
        self.prefixes[name := f"s{len(self.prefixes)}"] = (setup, messages)
        return Say(self.answers.pop(0) if self.answers else "{}", reasoning="Hm.", signature=name)


@pytest.mark.parametrize(
    ("stage", "answers", "kept"),
    [
        ({"use": "prompt", "system": "Be kind."}, [], ["s0", "s1", "s2"]),
        ({"use": "prompt_cache"}, [], ["s0", "s1", "s2"]),
        ({"use": "pii"}, [], ["s0", "s1", "s2"]),
        ({"use": "prompt", "system": "Be kind.", "when": "user_text.contains('2')"}, [], None),
        ({"use": "validate", "response": {"type": "object"}}, ["{}", "Not JSON."], ["s0", "s3"]),
        ({"use": "tool_selector", "model": "spare"}, [], ["s2"]),
        ({"use": "trim", "keep_messages": 2, "step": 1}, [], []),
    ],
    ids=["steady prompt", "cache marks", "masking", "varying prompt", "validate", "tool_selector", "trim"],
)
@pytest.mark.parametrize("opening", ["Go.", "Go on. " * 5000], ids=["short", "long enough to be reused"])
@pytest.mark.rotate("stream")
def test_thinking_stays_where_the_prefix_did(
    serve, upstream, backup, with_backup, dialect, stream, stage, answers, kept, opening
):
    upstream.says(claude := Claude(answers))
    backup.says("f", "f", "g")
    agent = Agent(dialect, stream, tools=tools_in(dialect, {"f": "a", "g": "b"}))
    agent.history = [user(f"I am ann@example.org. {opening}")]
    gateway = serve(stage, main={"api": "anthropic"}, **with_backup)
    for turn in range(4):
        agent.history.append(user(f"Turn {turn}."))
        agent.turn(gateway)
    if kept is None:
        assert {"Be kind." in seen.text for seen in upstream.seen} == {False, True}
    else:
        assert claude.got == kept
