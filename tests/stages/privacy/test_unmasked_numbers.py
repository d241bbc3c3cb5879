"""Numbers beside a masked value keep every digit."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail import jsonio
from handrail.testing import Say, assistant, result, tool_use, user
from handrail.testing.conversations import PATHS, body_in, tools_in
from handrail.testing.replies import Raw
from tests.support.clients import every_dialect

ANN = "ann@example.org"
NUMBERS = "[3.14159265358979323846264,1e999,1.50,2E+3,1.0,123456789012345678901234567890]"


@every_dialect
def test_in_a_reply(serve, upstream, stream):
    def reply(seen):
        raw = Say(calls=[(tool_use("f")[0], "f", [f'{{"to":"{seen.placeholders[0]}","n":[777]}}'])]).render(seen)
        return Raw([step.replace(b"[777]", NUMBERS.encode()) for step in raw.steps], headers=raw.headers)

    upstream.says(reply)
    text = serve({"use": "pii"}).post(ANN, stream=stream).text
    assert f'{{"to":"{ANN}","n":{NUMBERS}}}' in text.replace("\\", "")


@pytest.mark.parametrize("stage", [{"use": "pii"}, {"use": "prompt", "system": "Be brief."}], ids=["masked", "edited"])
def test_in_a_request(serve, upstream, dialect, stream, stage):
    call = tool_use("f", to=ANN, n=[777])
    history = [user("Go."), assistant(None, call), result(call.id, "Done.")]
    body = {"model": "m", "stream": stream, **body_in(dialect, history), "tools": tools_in(dialect, {"f": ANN})}
    text = json.dumps({**body, "metadata": {"n": [777]}}).replace('"object"', '"object", "examples": [777]')
    assert serve(stage).http.post(PATHS[dialect], content=text.replace("[777]", NUMBERS)).status_code == 200
    sent = upstream.seen[0].raw.decode()
    assert sent.count(NUMBERS) == 3
    assert ("Be brief." in sent, ANN in sent) == (stage["use"] == "prompt",) * 2


def test_a_rule_judges_such_a_number_by_its_value(serve):
    schema = {"properties": {"metadata": {"properties": {"n": {"type": "number", "maximum": 2}}}}}
    gateway = serve({"use": "validate", "request": schema, "when": "metadata.n < 3.0"})
    body = '{"model":"m","messages":[{"role":"user","content":"Hi."}],"metadata":{"n":%s}}'
    statuses = [gateway.http.post(PATHS["chat"], content=body % n).status_code for n in ("1.50", "2.50", "3.50")]
    assert statuses == [200, 403, 200]


@settings(max_examples=40)
@given(st.lists(st.from_regex(r"-?[1-9][0-9]{0,30}(\.[0-9]{1,25})?([eE][+-]?[0-9]{1,4})?", fullmatch=True)))
def test_a_parsed_request_is_written_as_it_came(numbers):
    for text in ("a", "\\ud800"):
        body = f'{{"messages":[{{"t":"{text}","n":[{",".join(numbers)}]}}]}}'.encode()
        assert jsonio.dumps(parsed := jsonio.loads_request(body)) == body
        assert jsonio.plain(parsed) == json.loads(body)


@pytest.mark.parametrize(("written", "sent"), [("0.70", "0.7"), ("1e999", "1e999"), ("0.10000000000000001",) * 2])
def test_a_setting_keeps_its_value(written, sent):
    assert jsonio.dumps(jsonio.loads_request(f'{{"top_p":{written}}}'.encode())) == f'{{"top_p":{sent}}}'.encode()
