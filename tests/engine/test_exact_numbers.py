"""When one argument is changed, the numbers in the others keep every digit."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail import jsonio
from handrail.api.arguments import exact_arguments, without_rounding
from handrail.api.tool_call import ToolCall
from handrail.cli import main
from handrail.testing import Say, result, user
from handrail.testing.replies import Raw, whole
from tests.support.clients import every_dialect
from tests.support.gateway import eventually
from tests.support.payments import ADMIN_KEY, Payments
from tests.support.tiers import costly
from tests.support.tools import NO_DELETE

NUMBERS = "[0.100000000000000001,1e999,1.0,-0,123456789012345678901234567890,1.50,2E+3]"
ARGUMENTS = f'{{"to":"old","n":{NUMBERS}}}'
EDITED = ARGUMENTS.replace("old", "new")
SET = {"use": "tool_args", "tools": ["pay"], "set": {"to": "new"}}


def calling(*tools, saying=None):
    """The scripted model would round the numbers in an object, so they are put in afterwards."""
    say = Say(saying, [(f"call_{name}_Ab1Cd2Ef3Gh4Ij5Kl6", name, ['{"to":"old","n":[777]}']) for name in tools])

    def reply(seen):
        raw = say.render(seen)
        return Raw([step.replace(b"[777]", NUMBERS.encode()) for step in raw.steps], headers=raw.headers)

    return reply


def arguments_in(text):
    """Each call's, as they stand on the wire."""
    return set(re.findall(r'\{"to":"\w+","n":[^}]*\}', text.replace("\\", "").replace(" ", "")))


@every_dialect
def test_tool_args_and_the_calls_beside_it(serve, upstream, stream):
    upstream.says(calling("pay", "other", saying="falcon"))
    rule = {"tools": ["pay"], "when": "args.n[0] != 0.1 || args.n[1] < 1e300 || args.n[3] != 0"}
    gateway = serve(SET, {"use": "tool_rules", "rules": [rule]}, {"use": "response_filter", "terms": ["falcon"]})
    assert arguments_in(gateway.post("Go.", stream=stream).text) == {EDITED, ARGUMENTS}


def test_through_the_bridge(serve, upstream, stream):
    upstream.says(calling("pay"))
    gateway = serve(SET, main={"api": "anthropic"})
    answer = gateway.ask("Go.", stream)
    gateway.ask([user("Go."), answer.message, result(answer.calls[0][0], "Done.")])
    assert (answer.calls[0][2], arguments_in(upstream.seen[1].raw.decode())) == (EDITED, {EDITED})


@every_dialect
def test_hidden_turns_keep_them_in_the_store(serve, upstream, stream):
    upstream.says(calling("delete"), "No.")
    gateway = serve(NO_DELETE, {"use": "pii", "entities": ["EMAIL_ADDRESS"]})
    answer = gateway.ask("Go.", stream, session="one")
    gateway.ask([user("Go."), answer.message, user("Why?")], session="one")
    assert [arguments_in(seen.raw.decode()) for seen in upstream.seen[1:]] == [{ARGUMENTS}] * 2


@every_dialect
def test_a_webhook(serve, upstream, backup, stream):
    upstream.says(calling("pay"))
    backup.says(whole(b'{"action": "rewrite", "arguments": %b}' % EDITED.encode()))
    gateway = serve({"use": "webhook", "url": backup.url, "events": ["tool_call"]}, secret="a secret for tests")
    assert arguments_in(gateway.post("Go.", stream=stream).text) == {EDITED}
    assert arguments_in(backup.seen[0].raw.decode()) == {ARGUMENTS}


def test_a_webhook_that_reads_numbers_as_doubles():
    sent = exact_arguments('{"a":[0.100000000000000001,1.0,-0,12345678901234567890,1.50,12345678901234567890]}')
    echoed = exact_arguments('{"a":[0.1,1,0,12345678901234567000,1.25,12345678901234567891]}')
    expected = b'{"a":[0.100000000000000001,1.0,-0,12345678901234567890,1.25,12345678901234567891]}'
    assert jsonio.dumps(without_rounding(echoed, sent)) == expected


@pytest.mark.parametrize("way", ["object", "text", "command"])
@every_dialect
def test_a_reviewer(serve, upstream, closing, monkeypatch, capsys, stream, way):
    desk = closing(Payments(serve, upstream))
    upstream.says(calling("pay"))
    asked = desk.background.submit(desk.gateway.post, "Go.", stream=stream)
    (id,) = eventually(desk.pending)
    assert f'"arguments":{ARGUMENTS}' in desk.admin("approvals").text
    if way == "command":
        monkeypatch.setenv("HANDRAIL_URL", desk.gateway.url)
        monkeypatch.setenv("HANDRAIL_ADMIN_KEY", ADMIN_KEY)
        assert main(["approvals", "--json"]) == main(["approvals", "edit", id, EDITED]) == 0
        assert f'"arguments":{ARGUMENTS}' in capsys.readouterr().out
    else:
        body = f'{{"decision": "edit", "arguments": {EDITED if way == "object" else json.dumps(EDITED)}}}'
        desk.gateway.http.post(f"/admin/approvals/{id}", content=body, headers={"authorization": f"Bearer {ADMIN_KEY}"})
    assert arguments_in(asked.result(30).text) == {EDITED}


def test_a_stage_sees_ordinary_numbers_and_changes_only_what_it_sets():
    tool = ToolCall(None, "1", "pay", ARGUMENTS)
    assert list(map(type, tool.args["n"])) == [float, float, float, int, int, float, float]
    assert tool.with_args({**tool.args, "to": "new"}).arguments == EDITED
    assert tool.with_args({**json.loads(tool.arguments), "to": "new"}).arguments == EDITED
    assert tool.with_args({"moved": tool.args["n"][0], "n": [0.5, 1, 1]}).arguments == (
        '{"moved":0.100000000000000001,"n":[0.5,1,1]}'
    )


@costly(examples=60)
@given(st.lists(st.from_regex(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]{1,25})?([eE][+-]?[0-9]{1,4})?", fullmatch=True)))
def test_any_number_keeps_its_spelling(numbers):
    text = f'{{"n":[{",".join(numbers)}]}}'
    tool = ToolCall(None, "1", "pay", text)
    assert tool.with_args(tool.args).arguments == text
    reply = f'{{"input":{text}}}'.encode()
    assert jsonio.dumps(jsonio.loads(reply)) == reply
