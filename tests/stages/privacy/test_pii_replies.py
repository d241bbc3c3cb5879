import json

import pytest

from handrail.testing import Say, result, user
from handrail.testing.replies import DONE, Raw, chunk
from tests.support.clients import SDK_ERRORS, error_of, every_dialect

PII = {"use": "pii"}
BOTH_WAYS = {**PII, "apply_to": ["input", "output"]}
ANN = "ann@x.org"
KEY = "\n".join(["-----BEGIN PRIVATE KEY-----", *["QUJD/+" + "a1B2" * 14] * 3, "Zm9v==", "-----END PRIVATE KEY-----"])


def send(seen):
    return Say(calls=[("call_1", "send", json.dumps({"to": seen.placeholders[0]}))])


@pytest.mark.parametrize("stage", [PII, BOTH_WAYS])
@every_dialect
def test_a_placeholder_is_restored_at_every_cut_of_the_text(serve, upstream, stage):
    gateway = serve(stage)
    for cut in range(32):
        upstream.says(lambda seen, cut=cut: [(text := f"发给{seen.last}。")[:cut], text[cut:]])
        assert gateway.ask(ANN, stream=True).content == f"发给{ANN}。"


def test_a_placeholder_is_restored_when_every_byte_comes_alone(serve, upstream):
    def dribble(seen):
        data = chunk({"role": "assistant", "content": f"🎉发给{seen.last}"}, "stop") + DONE
        return Raw([step for byte in data for step in (bytes([byte]), 0.001)])

    upstream.says(dribble)
    assert serve(PII).ask(ANN, stream=True).content == f"🎉发给{ANN}"


@pytest.mark.parametrize("stage", [PII, BOTH_WAYS])
@every_dialect
def test_the_tool_gets_the_real_value_and_the_model_its_own_words_back(serve, upstream, stream, stage):
    gateway = serve(stage)
    upstream.says(send, "done")
    history = [user(f"mail {ANN}")]
    answer = gateway.ask(history, stream)
    assert answer.arguments == {"to": ANN}
    gateway.ask([*history, answer.message, result("call_1", "sent")], stream)
    assert ANN not in upstream.seen[1].text
    assert upstream.seen[1].placeholders == upstream.seen[0].placeholders * 2


@every_dialect
def test_full_width_digits_are_restored_as_typed(serve, upstream, stream):
    text = "卡号４１１１１１１１１１１１１１１１，电话138\u200b0013\u200b8000"
    upstream.says(lambda seen: seen.last)
    assert serve(PII).ask(text, stream).content == text
    assert len(upstream.seen[0].placeholders) == 2


@pytest.mark.parametrize("as_json_content", [False, True])
@every_dialect
def test_a_value_with_quotes_and_backslashes_is_restored_into_valid_json(serve, upstream, stream, as_json_content):
    upstream.says((lambda seen: json.dumps({"to": seen.last})) if as_json_content else send)
    answer = serve({**PII, "patterns": {"NICK": r'Bo "\w+" \\o/'}}).ask('Bo "B" \\o/', stream)
    assert (json.loads(answer.content) if as_json_content else answer.arguments) == {"to": 'Bo "B" \\o/'}


@pytest.mark.parametrize(
    "file",
    [
        f"port = 1\n{KEY}\n",
        f"port = 1\r\n{KEY.replace(chr(10), chr(13) + chr(10))}\r\n",
        f'port = 1\nKEY="{KEY}"\n',
        f"port = 1\nKEY = {json.dumps(KEY)}\n",
        json.dumps({"note": "port = 1", "private_key": KEY + "\n"}, indent=2),
    ],
    ids=["pem", "crlf", "env", "source", "json"],
)
@pytest.mark.parametrize("wrapped", [False, True])
@every_dialect
@pytest.mark.rotate("dialect")
def test_a_file_with_a_key_is_written_back_exactly(serve, upstream, stream, file, wrapped):
    def edit(seen):
        read = json.loads(seen.last)["content"] if wrapped else seen.last
        return Say(calls=[("c", "write", json.dumps({"content": read.replace("port = 1", "port = 2")}))])

    upstream.says(edit)
    answer = serve(BOTH_WAYS).ask([result("1", json.dumps({"content": file}) if wrapped else file)], stream)
    assert "a1B2" not in upstream.seen[0].text
    assert answer.arguments["content"] == file.replace("port = 1", "port = 2")


@every_dialect
def test_only_the_sessions_own_placeholders_are_restored(serve, upstream, stream, any_store):
    gateway = serve(PII, **any_store)
    gateway.ask(ANN, session="ann")
    said = f"{upstream.seen[0].last} [EMAIL_ADDRESS_00000000]"
    upstream.says(said)
    assert gateway.ask("who?", stream, session="ann").content == f"{ANN} [EMAIL_ADDRESS_00000000]"
    assert gateway.ask("who?", stream, session="bo").content == said
    assert gateway.ask("who?", stream).content == said
    assert gateway.ask("who?", stream, session="ann", headers={"Authorization": "Bearer other"}).content == said
    assert gateway.decided("pii", "unknown_placeholder") == 4


@pytest.mark.parametrize(("setting", "restored"), [(False, False), (["se*"], True), (["other"], False)])
@every_dialect
def test_restore_in_tools(serve, upstream, stream, setting, restored):
    upstream.says(lambda seen: Say(seen.last, send(seen).calls))
    answer = serve({**PII, "restore_in_tools": setting}).ask(ANN, stream)
    assert answer.content == ANN
    assert answer.arguments == {"to": ANN if restored else upstream.seen[0].last}


@pytest.mark.parametrize("pieces", [["to kai@mail.example", ".com now"], ["to ", *"k" * 60, "@x", ".or", "g now"]])
@every_dialect
def test_output_is_redacted_once_and_only_when_the_match_cannot_grow(serve, upstream, stream, pieces):
    upstream.says(pieces)
    assert serve(BOTH_WAYS).ask("hi", stream).content == "to [REDACTED_EMAIL_ADDRESS] now"


@every_dialect
def test_reasoning_and_arguments_are_redacted_like_content(serve, upstream, stream):
    upstream.says(Say("ok", [("c", "pay", '{"card": 4111111111111111, "to": "a\\u0040x.org"}')], f"ask {ANN}"))
    answer = serve(BOTH_WAYS).ask("hi", stream)
    assert answer.reasoning == "ask [REDACTED_EMAIL_ADDRESS]"
    assert answer.arguments == {"card": "[REDACTED_CREDIT_CARD]", "to": "[REDACTED_EMAIL_ADDRESS]"}


@every_dialect
def test_a_trusted_model_may_repeat_the_clients_value_but_not_add_one(serve, upstream, stream):
    upstream.says(f"{ANN} and bo@y.org")
    assert serve(BOTH_WAYS, main={"trusted": True}).ask(ANN, stream).content == f"{ANN} and [REDACTED_EMAIL_ADDRESS]"


@every_dialect
def test_deny_on_output(serve, upstream, stream):
    upstream.says(f"It is {ANN}.")
    with pytest.raises(SDK_ERRORS, match="does not allow: EMAIL_ADDRESS") as refusal:
        serve({**BOTH_WAYS, "action": "deny"}).ask("hi", stream)
    assert error_of(refusal.value)["code"] == "pii"


def test_signed_reasoning_is_not_restored(serve, upstream):
    def think(seen):
        signed = {"reasoning_details": [{"type": "reasoning.text", "text": seen.last, "signature": "s"}]}
        return Raw([chunk(signed), 0.02, chunk({"content": f"{seen.last} bo@y.org"}), chunk({}, "stop"), DONE])

    upstream.says(think)
    deltas = [each.choices[0].delta for each in serve(BOTH_WAYS).chunks(ANN)]
    (block,) = [block for delta in deltas for block in getattr(delta, "reasoning_details", None) or ()]
    assert block["text"] == upstream.seen[0].last
    assert "".join(delta.content or "" for delta in deltas) == f"{ANN} [REDACTED_EMAIL_ADDRESS]"


@every_dialect
def test_colliding_placeholders_never_restore_the_wrong_value(serve, upstream, monkeypatch):
    from handrail.sessions.keyring import Keyring

    digest = Keyring.digest
    monkeypatch.setattr(Keyring, "digest", lambda self, data: "00000000" + digest(self, data)[8:])
    gateway = serve(PII)
    upstream.says(lambda seen: f"{seen.last} [EMAIL_ADDRESS_00000000]")
    assert gateway.ask(ANN, session="s").content == f"{ANN} {ANN}"
    assert gateway.ask("bo@y.org", session="s").content == "bo@y.org [EMAIL_ADDRESS_00000000]"
    assert gateway.ask(f"{ANN} bo@y.org").content == f"{ANN} bo@y.org [EMAIL_ADDRESS_00000000]"


def test_a_key_that_turns_up_again_unescaped_is_still_written_back_as_json(serve, upstream, stream):
    file = json.dumps({"key": KEY})
    upstream.says(lambda seen: Say(calls=[("c", "write", json.dumps([seen.body["messages"][0]["content"]]))]))
    assert serve(PII).ask([result("1", file), result("2", KEY)], stream).arguments == [file]
