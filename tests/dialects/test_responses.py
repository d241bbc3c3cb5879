import json

import openai
import pytest

from handrail.testing import Say, failure
from handrail.testing.replies import Raw, event, whole
from handrail.testing.scripted import PLACEHOLDER

ANN = "ann@x.org"
PII = {"use": "pii"}
FILTER = {"use": "response_filter", "terms": ["falcon"]}
BLOB = "AAAA/4111111111111111+AAAA"


def client_calls(text):
    return [
        {"type": "function_call", "name": "f", "arguments": json.dumps({"id": text})},
        {"type": "custom_tool_call", "name": "f", "input": text},
        {"type": "shell_call", "action": {"commands": [f"mail {text}"]}},
        {"type": "local_shell_call", "action": {"type": "exec", "command": ["mail", text], "env": {"id": text}}},
        {"type": "apply_patch_call", "operation": {"type": "create_file", "path": "a", "diff": f"+ {text}"}},
        {"type": "computer_call", "action": {"type": "type", "text": text}},
        {"type": "tool_search_call", "execution": "client", "arguments": {"id": text}},
    ]


def response_with(*items, **more):
    output = [{"id": f"item_{n}", "call_id": f"call_{n}", **item} for n, item in enumerate(items)]
    return {"id": "resp_1", "object": "response", "status": "completed", "output": output, **more}


def events_in(response):
    return [json.loads(line[6:]) for line in response.text.split("\n") if line.startswith("data: ")]


def post(gateway, **body):
    return gateway.http.post("/v1/responses", json={"model": "m", "input": "hi", **body})


def test_a_value_is_masked_wherever_text_sits(serve, upstream):
    gateway = serve(PII)
    items = [
        *client_calls(ANN),
        {"role": "developer", "content": [{"type": "input_text", "text": ANN}]},
        {"type": "message", "role": "assistant", "content": [{"type": "refusal", "refusal": ANN}]},
        {"type": "function_call_output", "call_id": "1", "output": [{"type": "input_text", "text": ANN}]},
        {"type": "shell_call_output", "output": [{"stdout": ANN, "outcome": {"type": "exit", "exit_code": 0}}]},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": ANN}], "encrypted_content": BLOB},
        {"type": "mcp_call", "name": "f", "arguments": f'["{ANN}"]', "output": ANN},
        {"role": "user", "content": [{"type": "input_file", "filename": ANN, "file_data": BLOB}]},
        {"type": "image_generation_call", "result": BLOB, "revised_prompt": ANN},
        {"type": "not_invented_yet", "novel": [{"deep": ANN}], "encrypted_content": BLOB},
    ]
    mcp = {"type": "mcp", "server_description": ANN, "authorization": "sk-" + "aB3" * 9}
    fields = [
        {"input": ANN},
        {"instructions": ANN},
        {"prompt": {"id": "p", "variables": {"id": ANN}}},
        {"tools": [mcp]},
    ]
    for each in [*fields, *({"input": [item]} for item in items)]:
        assert post(gateway, **each).status_code == 200
        (placeholder,) = set(upstream.seen[-1].placeholders)
        expected = json.dumps({"model": "m", "input": "hi", **each}).replace(ANN, placeholder)
        assert upstream.seen[-1].body == json.loads(expected)


def test_every_client_run_call_is_restored_and_filtered(serve, upstream, stream):
    upstream.says(lambda seen: whole(response_with(*client_calls(f"{seen.placeholders[0]} falcon"))))
    reply = post(serve(FILTER, PII), input=ANN, stream=stream)
    expected = response_with(*client_calls(f"{ANN} [REDACTED]"))["output"]
    assert (events_in(reply)[-1]["response"] if stream else reply.json())["output"] == expected
    assert "falcon" not in reply.text
    assert not PLACEHOLDER.search(reply.text)


def test_end_withholds_every_client_run_call_and_keeps_hosted_ones(serve, upstream, stream):
    hosted = {"type": "web_search_call", "action": {"query": "birds"}}
    upstream.says(whole(response_with(*client_calls("falcon"), hosted)))
    reply = post(serve({**FILTER, "action": "end"}), stream=stream)
    events = events_in(reply) if stream else [{"response": reply.json(), "sequence_number": 0}]
    assert [item["type"] for item in events[-1]["response"]["output"]] == ["web_search_call", "message"]
    assert [each["sequence_number"] for each in events] == list(range(len(events)))
    assert {each["output_index"] for each in events if "output_index" in each} == ({0, 1} if stream else set())
    assert '"call_0"' not in reply.text


def test_a_stream_with_no_indexes_and_with_unknown_events(serve, upstream):
    """llama.cpp sends no sequence numbers or output indexes, and names a call by its call id."""

    def reply(seen):
        arguments = json.dumps([seen.placeholders[0]])
        call = {"type": "function_call", "call_id": "fc_1", "name": "send", "arguments": arguments}
        return Raw(
            [
                event("response.created", response={"id": "r"}),
                event("response.output_item.added", item={**call, "arguments": ""}),
                *(event("response.function_call_arguments.delta", item_id="fc_1", delta=char) for char in arguments),
                event("response.output_item.done", item=call),
                *(event("response.novel.delta", item_id="x", delta=piece) for piece in ("fal", "con")),
                event("response.shell_call_output_content.delta", item_id="y", delta={"stdout": "a fal"}),
                0.02,
                event("response.shell_call_output_content.delta", item_id="y", delta={"stdout": "con"}),
                event("response.other", kept=1, note={"deep": "falcon"}),
                event("response.completed", response={"id": "r", "output": [call]}),
            ]
        )

    upstream.says(reply)
    events = events_in(post(serve(FILTER, {**PII, "restore_in_tools": ["send"]}), input=ANN, stream=True))
    deltas = {
        name: [each["delta"] for each in events if name in each["type"]] for name in ("arguments", "novel", "shell")
    }
    assert "".join(deltas["arguments"]) == events[-1]["response"]["output"][0]["arguments"] == f'["{ANN}"]'
    assert "".join(deltas["novel"]) == "[REDACTED]"
    assert "".join(each["stdout"] for each in deltas["shell"]) == "a [REDACTED]"
    assert {"type": "response.other", "kept": 1, "note": {"deep": "[REDACTED]"}} in events


def test_encrypted_reasoning_passes_untouched_and_only_to_its_own_upstream(
    serve, upstream, backup, with_backup, stream
):
    upstream.says(Say("ok", reasoning="falcon", signature=f"falcon{BLOB}"), failure(503))
    gateway = serve(
        FILTER, {"use": "fallback", "models": ["spare"]}, {**PII, "apply_to": ["input", "output"]}, **with_backup
    )
    reply = post(gateway, stream=stream)
    output = (events_in(reply)[-1]["response"] if stream else reply.json())["output"]
    assert (output[0]["encrypted_content"], output[0]["summary"][0]["text"]) == (f"falcon{BLOB}", "[REDACTED]")
    post(gateway, input=output)
    assert upstream.seen[1].body["input"] == output
    # With its id, the message would ask for the reasoning before it.
    assert backup.seen[0].body["input"] == [{key: value for key, value in output[1].items() if key != "id"}]


def test_the_echo_of_the_request_is_restored_and_trips_no_filter(serve):
    asked = {"instructions": f"Never say falcon to {ANN}.", "metadata": {"owner": ANN}}
    assert post(serve({**FILTER, "action": "deny"}, PII), **asked).json().items() >= asked.items()


@pytest.mark.parametrize("text", ["falcon", "eagle"])
def test_logprobs_are_no_second_copy(serve, upstream, stream, text):
    part = {"type": "output_text", "text": text, "logprobs": [{"token": char, "bytes": [424242]} for char in text]}
    upstream.says(whole(response_with({"type": "message", "role": "assistant", "content": [part]})))
    assert ("424242" in post(serve(FILTER), stream=stream).text) == (text == "eagle")


@pytest.mark.parametrize("carrier", ["previous_response_id", "conversation"])
def test_history_at_the_provider_carries_the_session_on_any_replica(serve, upstream, on_redis, stream, carrier):
    replicas = [serve({"use": "model_call_limit", "per_session": 3}, PII, **on_redis) for _ in range(2)]
    texts, previous = [], openai.omit
    for turn in range(5):
        link = {"conversation": "conv_1"} if carrier == "conversation" else {"previous_response_id": previous}
        reply = replicas[turn % 2].sdk.responses.create(
            model="m", input=f"{turn}" if turn else ANN, stream=stream, **link
        )
        response = list(reply)[-1].response if stream else reply
        texts.append(response.output_text[:9])
        previous = response.id
        upstream.says(upstream.seen[0].placeholders[0])
    assert texts == ["ok", ANN, ANN, "Model cal", "Model cal"]


def test_branches_of_one_response_share_its_values_and_another_caller_does_not(serve, upstream, any_store):
    gateway = serve(PII, **any_store)
    first = post(gateway, input=ANN).json()["id"]
    upstream.says(upstream.seen[0].placeholders[0])
    assert all(ANN in post(gateway, input=text, previous_response_id=first).text for text in "ab")
    gateway.http.headers["authorization"] = "Bearer other"
    assert ANN not in post(gateway, previous_response_id=first).text


@pytest.mark.parametrize("carrier", ["previous_response_id", "conversation"])
def test_runs_are_counted_when_only_results_are_sent(serve, upstream, any_store, carrier):
    gateway = serve({"use": "model_call_limit", "per_run": 3}, **any_store)
    upstream.says(lambda _: Say(calls=[(f"call_{len(upstream.seen)}", "f", "{}")]))
    link = {"conversation": {"id": "conv_1"}} if carrier == "conversation" else {}
    for runs in (1, 2):
        given = "go"
        for _ in range(10):
            response = post(gateway, input=given, **link).json()
            link = link if carrier == "conversation" else {carrier: response["id"]}
            if response["output"][0]["type"] == "message":
                break
            given = [{"type": "function_call_output", "call_id": response["output"][0]["call_id"], "output": "x"}]
        assert len(upstream.seen) == 3 * runs


def test_a_reply_of_our_own_can_be_continued(serve, upstream):
    gateway = serve(
        {"use": "model_call_limit", "per_run": 1}, {"use": "respond", "text": "x", "when": "user_text == 'canned'"}
    )
    upstream.says(Say(calls=[("call_1", "f", "{}")]))
    real = post(gateway, previous_response_id=post(gateway, input="canned").json()["id"]).json()["id"]
    assert "previous_response_id" not in upstream.seen[0].body

    output = {"type": "function_call_output", "call_id": "call_1", "output": "result"}
    stopped = post(gateway, input=[output], previous_response_id=real).json()["id"]
    canned = post(gateway, input="canned", previous_response_id=stopped).json()["id"]
    post(gateway, input="go on", previous_response_id=canned)
    assert upstream.seen[1].body["previous_response_id"] == real
    assert [item.get("call_id") or item["content"] for item in upstream.seen[1].body["input"]] == ["call_1", "go on"]


def test_no_fallback_to_an_upstream_that_lacks_the_history(serve, upstream, backup, with_backup):
    upstream.says(failure(503))
    gateway = serve({"use": "fallback", "models": ["spare"]}, **with_backup)
    assert (post(gateway, previous_response_id="resp_1").status_code, backup.seen) == (503, [])


def test_a_stored_response_is_guarded_when_it_is_fetched(serve, upstream, any_store):
    gateway = serve(
        {"use": "model_call_limit", "per_session": 1}, FILTER, PII, unknown_models="deny", models={"m": {}}, **any_store
    )
    made = gateway.sdk.responses.create(model="m", input=ANN, extra_headers={"x-session-id": "s"})
    upstream.says(f"{upstream.seen[0].placeholders[0]} falcon")
    fetched = gateway.sdk.responses.retrieve(made.id, include=["reasoning.encrypted_content"], extra_query={"q": ANN})
    assert fetched.output_text == f"{ANN} [REDACTED]"
    asked = upstream.seen[1]
    assert (asked.method, asked.raw, asked.path) == (
        "GET",
        b"",
        f"/v1/responses/{made.id}?include%5B%5D=reasoning.encrypted_content",
    )


def test_compaction_is_guarded_and_keeps_the_session(serve, upstream):
    gateway = serve({**FILTER, "action": "deny"}, PII)
    sealed = {"type": "compaction", "encrypted_content": BLOB}
    upstream.says(lambda seen: whole({"id": "c", "output": [{"type": "message", **seen.body["input"][0]}, sealed]}))
    history = [{"role": "user", "content": "falcon bo@y.org"}, {"role": "assistant", "content": ANN}]
    output = gateway.sdk.responses.compact(model="m", input=history).to_dict(warnings=False)["output"]
    assert (upstream.seen[0].path, output[0]["content"]) == ("/v1/responses/compact", "falcon bo@y.org")
    upstream.says(upstream.seen[0].placeholders[1])
    assert (
        gateway.sdk.responses.create(model="m", input=[*output, {"role": "user", "content": "who?"}]).output_text == ANN
    )


def test_counting_tokens_is_masked_and_is_no_model_call(serve, upstream):
    upstream.says(whole({"object": "response.input_tokens", "input_tokens": 9}))
    sdk = serve({"use": "model_call_limit", "per_session": 0}, PII).sdk
    assert sdk.responses.input_tokens.count(model="m", input=ANN).input_tokens == 9
    assert len(upstream.seen[0].placeholders) == 1


def test_what_cannot_be_guarded_is_refused(serve, upstream):
    gateway = serve()
    refused = [post(gateway, background=True), gateway.http.get("/v1/responses/resp_1?stream=true&starting_after=3")]
    assert [(each.status_code, each.json()["error"]["code"]) for each in refused] == [
        (400, "background_unsupported")
    ] * 2
    assert (
        gateway.http.get("/v1/responses", headers={"connection": "upgrade", "upgrade": "websocket"}).status_code == 426
    )
    assert gateway.http.get("/v1/responses/resp_1/input_items").status_code == 404
    for bad in ({"input": None}, {"input": ["text"]}, {"input": 1}, {"previous_response_id": 1}, {"conversation": [1]}):
        assert post(gateway, **bad).status_code == 400
    assert not upstream.seen


def test_failures_that_the_sdk_would_not_raise_on(serve, upstream, with_backup):
    def failing(ending, *said):
        return lambda seen: Raw([*Say(["a"]).render(seen).steps[: 5 if said else 1], ending])

    failed = event("response.failed", response={"id": "r", "error": {"code": "server_error", "message": "oops"}})
    gateway = serve({"use": "fallback", "models": ["spare"]}, **with_backup)
    for ending in (failed, event("error", code="server_error", message="oops")):
        upstream.says(failing(ending), failing(ending, "a"))
        assert post(gateway, stream=True).headers["x-handrail-upstream"] == "spare"
        with pytest.raises(openai.APIError, match="oops"):
            list(gateway.sdk.responses.create(model="m", input="hi", stream=True))


def test_a_refusal_in_mid_stream_tells_codex_not_to_try_again(serve, upstream):
    upstream.says(["It is ", 0.05, "falcon."])
    events = events_in(post(serve({**FILTER, "action": "deny"}), stream=True))
    assert (events[-2]["type"], events[-1]["response"]["error"]["code"]) == ("error", "invalid_prompt")
    assert [each["sequence_number"] for each in events] == list(range(len(events)))


def test_media(serve, upstream):
    picture = {"type": "input_image", "image_url": f"data:image/png;base64,{BLOB}"}
    screen = {"type": "computer_call_output", "output": {**picture, "type": "computer_screenshot"}}
    given = [screen, {"role": "user", "content": [picture]}]
    assert post(serve({**PII, "media": "deny"}), input=given).status_code == 403
    post(serve({**PII, "media": "drop"}), input=given)
    assert BLOB not in upstream.seen[0].text
    assert upstream.seen[0].body["input"][1]["content"][0]["type"] == "input_text"
