import json

import openai
import pytest

from handrail.testing import Say, assistant, failure, result, user
from handrail.testing.conversations import tool_call
from handrail.testing.scripted import PLACEHOLDER
from tests.support.clients import every_dialect

PII = {"use": "pii"}
ANN, CARD = "ann@x.org", "4111 1111 1111 1111"


def shape(text):
    return PLACEHOLDER.sub(lambda found: f"<{found[0][1:-10]}>", text)


PLACES = {
    "system": {"messages": [{"role": "system", "content": ANN}, user("hi")]},
    "developer": {"messages": [{"role": "developer", "content": ANN}, user("hi")]},
    "unknown role": {"messages": [{"role": "critic", "content": ANN}]},
    "text part": {"messages": [user([{"type": "text", "text": ANN}])]},
    "bare string part": {"messages": [user([ANN])]},
    "unknown part": {"messages": [user([{"type": "new", "body": {"data": [ANN]}}])]},
    "free-form part": {"messages": [user([{"type": "json", "json": {"id": ANN, ANN: 1}}])]},
    "text document": {"messages": [user([{"type": "document", "source": {"type": "text", "data": ANN}}])]},
    "a signature in words": {"messages": [{**user("hi"), "metadata": {"signature": f"Ann, {ANN}"}}]},
    "refusal": {"messages": [{**assistant(None), "refusal": ANN}, user("hi")]},
    "arguments": {"messages": [assistant(None, tool_call("1", "f", json.dumps({"id": ANN}))), result("1", "ok")]},
    "argument key": {"messages": [assistant(None, tool_call("1", "f", json.dumps({ANN: 1}))), result("1", "ok")]},
    "arguments as an object": {"messages": [assistant(None, tool_call("1", "f", {"id": ANN})), result("1", "ok")]},
    "arguments that are not JSON": {"messages": [assistant(None, tool_call("1", "f", f"{{'to': '{ANN}"))]},
    "custom input": {"messages": [assistant(None, {"id": "1", "custom": {"name": "f", "input": ANN}})]},
    "function_call": {"messages": [{**assistant(None), "function_call": {"name": "f", "arguments": f'"{ANN}"'}}]},
    "tool result": {"messages": [result("1", ANN)]},
    "reasoning": {"messages": [{**assistant("a"), "reasoning": ANN, "reasoning_content": ANN}, user("hi")]},
    "annotations": {"messages": [{**assistant("a"), "annotations": [{"url_citation": {"title": ANN}}]}]},
    "transcript": {"messages": [{**assistant(None), "audio": {"id": "a", "transcript": ANN}}]},
    "file name": {"messages": [user([{"type": "file", "file": {"filename": f"{ANN}.pdf", "file_data": "AAAA"}}])]},
    "image address": {"messages": [user([{"type": "image_url", "image_url": {"url": f"http://h/a?u={ANN}"}}])]},
    "prediction": {"prediction": {"type": "content", "content": ANN}},
    "tool description": {"tools": [{"type": "function", "function": {"name": "f", "description": ANN}}]},
    "metadata": {"metadata": {"id": ANN, ANN: "key"}},
    "user": {"user": ANN},
    "documents": {"documents": [{"title": "t", "text": ANN}]},
    "template arguments": {"chat_template_kwargs": {"who": ANN}},
}


def test_a_value_is_masked_wherever_text_sits(serve, upstream):
    gateway = serve(PII)
    for place, fields in PLACES.items():
        body = {"model": "m", "messages": [user("hi")], **fields}
        assert gateway.post(**body).status_code == 200, place
        (placeholder,) = set(upstream.seen[-1].placeholders)
        assert upstream.seen[-1].body == json.loads(json.dumps(body).replace(ANN, placeholder)), place


def test_completions_and_embeddings_are_masked(serve, upstream):
    sdk = serve(PII).sdk
    upstream.says(lambda seen: seen.placeholders[0])
    assert sdk.completions.create(model="m", prompt=[f"to {ANN}"], suffix=ANN).choices[0].text == ANN
    assert "".join(each.choices[0].text for each in sdk.completions.create(model="m", prompt=ANN, stream=True)) == ANN
    upstream.says("unused")
    sdk.embeddings.create(model="m", input=["plain", ANN], encoding_format="float")
    assert [text.partition(":")[0] for text in upstream.seen[-1].body["input"]] == ["plain", "<EMAIL_ADDRESS"]
    assert not any(ANN in seen.text for seen in upstream.seen)


@pytest.mark.parametrize("ids", [[1, 2], [[1, 2]], ["text", [1]]])
def test_token_ids_are_refused_because_they_cannot_be_read(serve, upstream, ids):
    with pytest.raises(openai.PermissionDeniedError, match="check_embedding_ctx_length=False"):
        serve(PII).sdk.embeddings.create(model="m", input=ids)
    assert not upstream.seen


@every_dialect
def test_json_stays_valid(serve, upstream):
    note = {
        "note": f"to:\n{ANN}\n{CARD}",
        "card": 4111111111111111,
        "名": "请打１３８００１３８０００",
        "n": 1735142400,
    }
    serve(PII).post([result("1", json.dumps(note))])
    assert json.loads(shape(upstream.seen[0].last)) == {
        "note": "to:\n<EMAIL_ADDRESS>\n<CREDIT_CARD>",
        "card": "<CREDIT_CARD>",
        "名": "请打<PHONE_NUMBER>",
        "n": 1735142400,
    }


def test_lone_surrogates_and_huge_integers_survive_masking(serve, upstream):
    assert serve(PII).post(f"🎉🎉 \ud83d {ANN}", seed=2**70, metadata={"a": f"\ud83d {ANN}"}).status_code == 200
    assert shape(upstream.seen[0].last) == "🎉🎉 \ud83d <EMAIL_ADDRESS>"
    assert shape(upstream.seen[0].body["metadata"]["a"]) == "\ud83d <EMAIL_ADDRESS>"
    assert upstream.seen[0].body["seed"] == 2**70


def test_opaque_fields_are_forwarded_exactly(serve, upstream):
    blob = "AAAA/4111111111111111+AAAA"
    call = {**tool_call("4111111111111111", "f", "{}"), "extra_content": {"google": {"thought_signature": blob}}}
    media = [
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{blob}"}},
        {"type": "input_audio", "input_audio": {"data": blob, "format": "wav"}},
        {"type": "file", "file": {"file_data": blob}},
    ]
    sealed = {"reasoning_details": [{"type": "reasoning.encrypted", "data": blob}]}
    messages = [user(media), {**assistant(None, call), **sealed}, result("4111111111111111", "ok")]
    serve(PII).post([*messages, user("4111111111111111")])
    assert upstream.seen[0].body["messages"][:3] == messages
    assert shape(upstream.seen[0].last) == "<CREDIT_CARD>"


def test_signed_reasoning_with_a_raw_value_is_dropped_not_edited(serve, upstream):
    clean, dirty = ({"type": "thinking", "thinking": text, "signature": "s"} for text in ("hm", f"hm {ANN}"))
    serve(PII).post([{**assistant("a"), "thinking_blocks": [dirty, clean]}, user("hi")])
    assert upstream.seen[0].body["messages"][0]["thinking_blocks"] == [clean]


def test_a_request_with_nothing_to_mask_is_byte_identical(serve, upstream):
    raw = b'{ "messages": [{"role": "user", "content": "os.system(\\"run.py\\") \\u00e9"}], "model": "m", "x": 1.50}'
    serve(PII).http.post("/v1/chat/completions", content=raw)
    assert upstream.seen[0].raw == raw


@every_dialect
def test_placeholders_are_stable_across_turns_trimming_and_replicas(serve, upstream):
    first, second = serve(PII, secret="shared"), serve(PII, secret="shared")
    history = [user(ANN), assistant("ok"), user("bo@y.org")]
    first.post(history)
    second.post(history)
    second.post(history[2:])
    assert upstream.seen[0].raw == upstream.seen[1].raw
    ann, bo = upstream.seen[0].placeholders
    assert ann != bo
    assert upstream.seen[2].placeholders == [bo]


def test_each_caller_has_its_own_placeholders(serve, upstream):
    gateway = serve(PII)
    for key in ("a", "b"):
        gateway.post(ANN, {"authorization": f"Bearer {key}"})
    assert upstream.seen[0].last != upstream.seen[1].last


@every_dialect
def test_a_value_once_found_is_masked_where_no_rule_would_find_it(serve, upstream):
    gateway = serve({**PII, "patterns": {"TICKET": r"\bT-\d{6}\b"}})
    gateway.post([user("Phone: 467 3395, 13800138000"), assistant("ok"), user("try 467 3395 or QQ13800138000")])
    assert shape(upstream.seen[0].last) == "try <PHONE_NUMBER> or QQ<PHONE_NUMBER>"
    gateway.post([user("fileT-123456b"), assistant("ok"), user("T-123456")])
    assert "123456" not in PLACEHOLDER.sub("", upstream.seen[1].text)


@every_dialect
def test_a_value_from_trimmed_history_stays_masked(serve, upstream, any_store):
    gateway = serve(PII, **any_store)
    gateway.ask("Phone: 467 3395", session="s")
    gateway.ask("try 467 3395", session="s")
    gateway.ask("order 467 3395", session="another")
    assert upstream.seen[1].last == f"try {upstream.seen[0].placeholders[0]}"
    assert upstream.seen[2].last == "order 467 3395"


@every_dialect
def test_a_huge_tool_result_is_scanned_whole(serve, upstream):
    edges = [2**power for power in range(15, 21)] + [1_000_000, 1_200_000]
    text = ""
    for edge in sorted(edges):
        text = text.ljust(edge - 4) + ANN
    serve(PII).post([result("1", text)])
    assert len(upstream.seen[0].placeholders) == len(edges)
    assert ANN not in upstream.seen[0].last


@pytest.mark.parametrize(
    ("action", "expected"),
    [("redact", "[REDACTED_EMAIL_ADDRESS] [REDACTED_CREDIT_CARD]"), ("mask", "***@*.*** **** **** **** 1111")],
)
@every_dialect
def test_one_way_actions(serve, upstream, action, expected):
    upstream.says(lambda seen: seen.last)
    assert serve({**PII, "action": action}).ask(f"{ANN} {CARD}").content == expected


@every_dialect
def test_hash_is_stable_and_is_not_undone(serve, upstream):
    upstream.says(lambda seen: seen.last)
    first, again, other = serve({**PII, "action": "hash"}).ask(f"{ANN} {ANN} bo@y.org").content.split()
    assert first == again != other
    assert first.startswith("<EMAIL_ADDRESS:")


@every_dialect
def test_deny_refuses_new_content_and_redacts_old(serve, upstream):
    gateway = serve({**PII, "actions": {"CREDIT_CARD": "deny"}})
    refused = gateway.post(f"pay with {CARD}")
    assert (refused.status_code, refused.headers["x-handrail-action"]) == (403, "deny")
    assert refused.json()["error"].items() >= {"type": "policy_violation", "code": "pii"}.items()
    assert "CREDIT_CARD" in refused.text
    assert "4111" not in refused.text
    batch = [user("hi"), assistant(None, tool_call("1", "f", "{}")), result("1", CARD), result("2", "fine")]
    assert gateway.post(batch).status_code == 403
    assert not upstream.seen

    for between in ([], [assistant("no")]):
        assert gateway.post([user(CARD), *between, user(f"then mail {ANN}")]).status_code == 200
        body = upstream.seen[-1].body
        sent = [shape(message["content"]) for message in body.get("messages") or body["input"]]
        assert (sent[0], sent[-1]) == ("[REDACTED_CREDIT_CARD]", "then mail <EMAIL_ADDRESS>")


@pytest.mark.parametrize(("place", "masked"), [("user", [1]), ("tool_results", [2]), ("output", [])])
def test_apply_to(serve, upstream, place, masked):
    messages = [{"role": "system", "content": "a@x.org"}, user("b@x.org"), result("1", "c@x.org")]
    serve({**PII, "apply_to": [place]}).post(messages)
    assert [index for index, sent in enumerate(upstream.seen[0].body["messages"]) if sent != messages[index]] == masked


@every_dialect
def test_a_restored_value_does_not_leak_through_a_role_that_is_not_scanned(serve, upstream):
    serve({**PII, "apply_to": ["user"]}).post([user(ANN), assistant(f"Sent to {ANN}"), user("thanks")])
    assert len(upstream.seen[0].placeholders) == 2


@every_dialect
def test_entities_patterns_and_allow(serve, upstream):
    stage = {
        **PII,
        "entities": ["EMAIL_ADDRESS", "IP_ADDRESS"],
        "patterns": {"EMPLOYEE_ID": r"EMP-\d{4}"},
        "allow": ["Help@Acme.com"],
    }
    serve(stage).post(f"help@acme.com {ANN} 主机10.1.2.3，EMP-0042 {CARD}")
    assert shape(upstream.seen[0].last) == f"help@acme.com <EMAIL_ADDRESS> 主机<IP_ADDRESS>，<EMPLOYEE_ID> {CARD}"


def test_media(serve, upstream):
    picture = user([{"type": "text", "text": "see"}, {"type": "image_url", "image_url": {"url": "data:,AAAA"}}])
    denying = serve({**PII, "media": "deny"})
    assert denying.post([picture]).status_code == 403
    denying.post([picture, assistant("no"), user("never mind")])
    serve({**PII, "media": "drop"}).post([picture])
    assert len(upstream.seen) == 2
    for seen in upstream.seen:
        assert [part["type"] for part in seen.body["messages"][0]["content"]] == ["text", "text"]


@pytest.mark.parametrize("order", [1, -1])
@every_dialect
def test_a_trusted_model_gets_raw_text_and_its_fallback_does_not(serve, upstream, backup, with_backup, order, stream):
    upstream.says(failure(503))
    backup.says(lambda seen: Say(seen.last))
    stages = [PII, {"use": "fallback", "models": ["spare"]}][::order]
    assert serve(*stages, main={"trusted": True}, **with_backup).ask(ANN, stream).content == ANN
    assert (upstream.seen[0].last, shape(backup.seen[0].last)) == (ANN, "<EMAIL_ADDRESS>")


@every_dialect
def test_values_are_counted_once_however_often_the_call_is_retried(serve, upstream):
    upstream.says(failure(500), "ok")
    gateway = serve({"use": "retry", "backoff": 0}, PII)
    gateway.ask(f"{ANN} bo@y.org {CARD}")
    assert gateway.metric("pii_entities_total", entity="EMAIL_ADDRESS") == 2
    assert gateway.metric("pii_entities_total", entity="CREDIT_CARD") == 1


def test_an_ordinary_word_or_a_short_number_does_not_spread(serve, upstream):
    gateway = serve(PII)
    gateway.post("postgresql://app:postgres@db/x image: postgres:16, phone: 1234567. Order 91234567890 at 0.1234567")
    expected = (
        "postgresql://app:<SECRET>@db/x image: postgres:16, phone: <PHONE_NUMBER>. Order 91234567890 at 0.1234567"
    )
    assert shape(upstream.seen[0].last) == expected

    lines = ["-----BEGIN PRIVATE KEY-----", "a1B2" * 16, "-----END PRIVATE KEY-----"]
    listing = json.dumps([{"line": n, "text": line} for n, line in enumerate(lines)])
    gateway.post([result("1", listing), user("line 1 of the text")], response_format={"type": "text"})
    assert (upstream.seen[1].last, upstream.seen[1].body["response_format"]) == ("line 1 of the text", {"type": "text"})
    assert "a1B2" not in upstream.seen[1].text


def test_no_entry_is_lost_when_two_keys_are_redacted_alike(serve, upstream):
    serve({**PII, "action": "redact"}).post(
        [assistant(None, tool_call("1", "f", 13800138000))], metadata={ANN: 1, "bo@x.org": 2}
    )
    assert list(upstream.seen[0].body["metadata"].values()) == [1, 2]
    assert "13800138000" not in upstream.seen[0].text
