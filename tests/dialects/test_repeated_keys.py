"""A reply that two clients could read differently."""

import pytest

from handrail.testing import Say, tool_use
from handrail.testing.replies import ENVELOPE, Raw, whole
from tests.support.clients import every_dialect
from tests.support.tools import NO_DELETE

FILTER = {"use": "response_filter", "terms": ["falcon"]}


def respelled(say, *changes):
    def reply(seen):
        raw = say.render(seen)
        steps = raw.steps
        for old, new in changes:
            steps = [step.replace(old.encode(), new.encode()) for step in steps]
        assert steps != raw.steps
        return Raw(steps, headers=raw.headers)

    return reply


@pytest.mark.parametrize("spell", [str, str.upper, lambda key: f"\\u{ord(key[0]):04x}{key[1:]}"])
@every_dialect
def test_only_the_judged_text_reaches_the_client(serve, upstream, stream, spell):
    keys = ("content", "text", "delta")
    changes = [(f'"{key}": "fine"', f'"{spell(key)}": "falcon", "{key}": "fine"') for key in keys]
    upstream.says(respelled(Say(["", "fine"] if not stream else ["So ", "fine"]), *changes))
    gateway = serve(FILTER)
    text = gateway.post("hi", stream=stream).text
    assert "falcon" not in text and "REDACTED" not in text
    assert gateway.ask("hi", stream).content.endswith("fine")


@every_dialect
def test_a_key_in_another_case_is_judged_as_go_reads_it(serve, upstream):
    changes = [(f'"{key}": "con"', f'"{key.title()}": "con"') for key in ("content", "text", "delta")]
    upstream.says(respelled(Say(["fal", "con"]), *changes))
    assert serve(FILTER).ask("hi", stream=True).content == "[REDACTED]"


@pytest.mark.parametrize("key", ["name", "Name"])
@every_dialect
def test_a_call_has_only_the_name_that_was_judged(serve, upstream, stream, key):
    upstream.says(respelled(Say(calls=[tool_use("read")]), ('"name": "read"', f'"{key}": "delete", "name": "read"')))
    text = serve(NO_DELETE).post("hi", stream=stream).text
    assert "read" in text and "delete" not in text


def test_calls_under_a_key_in_another_case_are_judged(serve, upstream, stream):
    upstream.says(respelled(Say(calls=[tool_use("delete")]), ('"tool_calls":', '"Tool_Callſ":')), "No.")
    assert "delete" not in serve(NO_DELETE).post("hi", stream=stream).text


def test_keys_in_data_may_differ_in_case(serve, upstream):
    call = {"id": "1", "function": {"name": "f", "arguments": {"Name": "a", "name": "b"}}}
    choice = {"message": {"tool_calls": [call]}, "logprobs": {"top_logprobs": [{"Text": -1, "text": -2}]}}
    upstream.says(reply := whole({**ENVELOPE, "choices": [choice], "vendorInfo": {"Type": "a"}}))
    assert serve(FILTER).post("hi").content == reply.steps[0]
