import json

import pytest

from handrail.policy.problems import PolicyError
from handrail.testing import Gateway, Say, tool_use
from handrail.testing.replies import DONE, Raw, chunk
from tests.support.clients import DIALECTS, every_dialect
from tests.support.tools import NO_DELETE, names

SCHEMA = {"type": "object", "required": ["age"], "properties": {"age": {"type": "integer", "minimum": 0}}}
VALIDATE = {"use": "validate", "response": SCHEMA}
VALID = '{"age": 7}'


@every_dialect
def test_an_invalid_reply_is_asked_for_again_with_the_error(serve, upstream, stream):
    upstream.says('{"age": -1}', f"```json\n{VALID}\n```", VALID)
    gateway = serve(VALIDATE)
    assert gateway.ask("How old?", stream).content == VALID
    _, second, third = upstream.seen
    assert [each.text for each in second.messages[:2]] == ["How old?", '{"age": -1}']
    assert "$.age: -1 is less than the minimum of 0" in second.last
    assert ("not valid JSON" in third.last, len(third.messages)) == (True, 3)
    assert gateway.decided("validate", "retry") == 1


@pytest.mark.parametrize("api", DIALECTS)
@pytest.mark.parametrize(
    "reply", ['{"age": "ann@x.org"}', "ann@x.org", '{"ann@x.org": 1, "ann@x.org": 2}', '{"age": NaN}', "", "[" * 9000]
)
@pytest.mark.rotate("api", "stream")
def test_after_the_last_attempt_the_client_gets_a_refusal_and_none_of_the_reply(api, reply, stream):
    with Gateway(stages=[{**VALIDATE, "attempts": 2}]) as gateway:
        gateway.model.says([reply])
        answer = gateway.ask("How old?", api=api, stream=stream)
        assert (answer.status, len(gateway.model.seen), json.loads(answer.raw)["error"]["code"]) == (403, 2, "validate")
        assert "ann" not in answer.raw


@every_dialect
def test_a_valid_reply_and_a_tool_turn_pass_as_they_came(serve, upstream, stream):
    upstream.says(Say("Let me look.", [tool_use("read")]), VALID)
    gateway = serve(VALIDATE)
    answer = gateway.ask("How old?", stream)
    assert (answer.content, names(answer), gateway.ask("And?", stream).content) == ("Let me look.", ["read"], VALID)


@every_dialect
def test_words_of_a_hidden_turn_do_not_spoil_the_json(serve, upstream, stream):
    upstream.says(Say("Let me delete it.", [tool_use("delete")]), VALID)
    assert serve(VALIDATE, NO_DELETE).ask("How old?", stream).content == VALID


def test_a_stream_may_give_its_one_choice_any_number(serve, upstream):
    upstream.says(Raw([chunk({"content": VALID}, index=1), chunk({}, "stop", index=1), DONE]))
    response = serve(VALIDATE, NO_DELETE).post("How old?", stream=True)
    assert (response.status_code, json.dumps(VALID) in response.text) == (200, True)


def test_every_choice_must_fit(serve, upstream):
    choices = [chunk({"content": VALID}, "stop"), chunk({"content": "no"}, "stop", index=1), DONE]
    upstream.says(Raw(choices), VALID)
    assert [each.content for each in serve(VALIDATE).ask_all("How old?", True, n=2)] == [VALID] * 2


def test_asking_again_is_masked_and_counts_as_a_model_call():
    with Gateway(stages=[VALIDATE, {"use": "model_call_limit", "per_run": 2}, {"use": "pii"}]) as gateway:
        gateway.model.says(lambda seen: json.dumps({"age": seen.placeholders[0]}))
        assert "limit reached" in gateway.ask("I am ann@x.org").text
        assert ["ann@x.org" in seen.text for seen in gateway.model.seen] == [False, False]


def test_a_conversation_at_the_provider_is_sent_only_the_correction(serve, upstream):
    upstream.says("no", VALID)
    serve(VALIDATE).sdk.responses.create(model="m", input="How old?", conversation="conv_1")
    assert [each.text[:24] for each in upstream.seen[1].messages] == ["Your reply was not valid"]


@pytest.mark.parametrize("api", DIALECTS)
def test_an_invalid_request_is_refused_by_the_rule_and_not_by_its_values(api):
    metadata = {"required": ["team"], "additionalProperties": {"maxLength": 5}}
    schema = {"properties": {"temperature": {"maximum": 1}, "metadata": metadata}}
    with Gateway(stages=[{"use": "validate", "request": schema}]) as gateway:
        answer = gateway.ask("Hi.", api=api, temperature=1.5, metadata={"ann@x.org": "bo@y.org"})
        assert (answer.status, gateway.model.seen, "@" in answer.raw) == (403, [], False)
        assert "properties/temperature/maximum" in answer.error and '"team" is a required property' in answer.error
        assert gateway.ask("Hi \ud83d", api=api, temperature=1, seed=10**30, metadata={"team": "a"}).status == 200


def test_patterns_and_long_lists_take_linear_time():
    schema = {
        "properties": {"user": {"pattern": "^(a+)+$"}, "stop": {"uniqueItems": True, "items": {"type": "string"}}}
    }
    with Gateway(stages=[{"use": "validate", "request": schema}]) as gateway:
        assert gateway.ask("Hi.", user="a" * 100_000 + "!").status == 403
        assert gateway.ask("Hi.", stop=[[each] for each in range(200_000)]).status == 403


def test_a_schema_fetches_nothing(serve, backup, tmp_path):
    (tmp_path / "schema.json").write_text("{}")
    for address in (f"{backup.url}/schema", (tmp_path / "schema.json").as_uri()):
        for schema in ({"$ref": address}, {"$defs": {"a": {"$ref": address}}}, {"$schema": address}):
            with pytest.raises(PolicyError, match="not a valid JSON Schema"):
                serve({"use": "validate", "response": schema})
    assert not backup.seen


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "objct"}, "not a valid JSON Schema"),
        ({"properties": {"a": {"requird": ["b"]}}}, "unknown keyword 'requird'; did you mean 'required'"),
        ({"anyOf": [{"maxlength": 3}]}, "did you mean 'maxLength'"),
        ({"$ref": "#/$defs/none"}, "not a valid JSON Schema"),
        ({"format": "emial"}, "emial"),
        ({"pattern": "(?=a)"}, "lookaround"),
    ],
)
def test_mistakes_are_named_at_load(schema, cause):
    with pytest.raises(PolicyError, match=cause):
        Gateway(stages=[{"use": "validate", "response": schema}])


def test_a_rejected_reply_does_not_stay_in_the_cache(stream):
    with Gateway(stages=[{**VALIDATE, "attempts": 2}, {"use": "cache"}]) as gateway:
        gateway.model.says("no", "no", VALID)
        assert [gateway.ask("How old?", stream=stream).status for _ in range(3)] == [403, 200, 200]
        assert len(gateway.model.seen) == 3


def test_completions_are_asked_again_with_one_prompt(serve, upstream):
    upstream.says("no", VALID)
    assert serve(VALIDATE).sdk.completions.create(model="m", prompt="JSON:").choices[0].text == VALID
    assert upstream.seen[1].body["prompt"].startswith("JSON:no\n\nYour reply was not valid")
