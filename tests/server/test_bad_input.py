import gzip
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail import Unavailable, after_tool, before_model
from handrail.server.body import zstd
from handrail.stages.privacy.masking import PartMasker
from handrail.testing import Gateway, user
from tests.support.tiers import costly

CHAT = "/v1/chat/completions"
GOOD = json.dumps({"model": "m", "messages": [user("ann@x.org")]}).encode()
COMPRESS = {"gzip": gzip.compress, "zstd": zstd.compress}


def assert_refused(response, status, cause):
    error = response.json()["error"]
    assert (response.status_code, cause in error["message"]) == (status, True), error
    assert error["type"]
    assert error["code"]
    assert "ann@x.org" not in response.text


def test_malformed_bodies(serve, upstream):
    gateway = serve({"use": "pii"})
    for body, cause in [
        (b"", "not valid JSON"),
        (GOOD[:-1], "not valid JSON"),
        (GOOD + b"{}", "trailing characters"),
        (GOOD.replace(b"ann", b"\xff"), "not valid JSON"),
        (GOOD[:-1] + b', "temperature": NaN}', "not valid JSON"),
        (b"[]", "must be a JSON object"),
        (b"{}", "'messages' is required"),
        (b'{"messages": "ann@x.org"}', "must be a list"),
        (b'{"messages": ["ann@x.org"]}', "'messages[0]' must be an object"),
        (b'{"messages": [{"role": "user", "content": {"a": "ann@x.org"}}]}', "'messages[0].content'"),
        (GOOD.replace(b'"m"', b"[1]"), "'model' must be a string"),
        (GOOD[:-1] + b', "stream": "true"}', "'stream' must be true or false"),
        (GOOD[:-1] + b', "Model": "other"}', "must be spelled 'model'"),
        (GOOD[:-1] + b', "messages": []}', 'duplicate key "messages"'),
        (GOOD[:-1] + b', "a": "\\ud83d", "m\\u0065ssages": []}', 'duplicate key "messages"'),
        (GOOD[:-1] + b', "a": {"ann@x.org": 1, "ann@x.org": 2}}', "duplicate key"),
        (b"[" * 100_000, "nested over 200 levels"),
        (b'{"a": "\\ud83d", "b": ' + b'{"a":' * 100_000, "nested over 200 levels"),
    ]:
        assert_refused(gateway.http.post(CHAT, content=body), 400, cause)
    assert not upstream.seen


def test_odd_shapes_inside_messages_never_leak_or_crash(serve, upstream):
    gateway = serve({"use": "model_call_limit", "per_run": 9, "when": "tokens > 0"}, {"use": "pii", "media": "drop"})
    shapes = ["ann@x.org", ["ann@x.org"], [["ann@x.org"]], {"a": "ann@x.org"}, [{"function": "ann@x.org"}], 7, [None]]
    shapes += [
        [{"function": {"arguments": ["ann@x.org"], "name": {}}, "id": []}],
        [{"type": ["a"], "text": {"a": "ann@x.org"}}],
    ]
    for key in ("tool_calls", "function_call", "audio", "reasoning_details", "name", "content"):
        for shape in shapes:
            response = gateway.post([{"role": "assistant", key: shape}, {"role": "tool", key: shape}])
            assert response.status_code == (400 if key == "content" and isinstance(shape, dict | int) else 200)
    assert not [seen.text for seen in upstream.seen if "ann@x.org" in seen.text]


def test_huge_bodies(serve, upstream):
    gateway = serve()
    assert_refused(gateway.http.post(CHAT, content=b" " * 50_000_000), 413, "larger than max_body")
    assert_refused(gateway.http.post(CHAT, content=(b" " * 2**20 for _ in range(40))), 413, "larger than max_body")
    assert_refused(gateway.post([user("")] * 50_001), 413, "over 50000")
    assert not upstream.seen


@pytest.mark.parametrize("encoding", COMPRESS)
def test_compressed_bodies(serve, upstream, encoding):
    gateway, compress = serve({"use": "pii"}, max_body="1MB"), COMPRESS[encoding]

    def post(body):
        return gateway.http.post(CHAT, content=body, headers={"content-encoding": encoding.upper()})

    assert_refused(post(compress(b" " * 100_000_000)), 413, "once decompressed")
    assert_refused(post(GOOD), 400, f"not valid {encoding}")
    assert post(compress(GOOD)[:-12]).status_code == 400
    assert post(compress(GOOD[:9]) + compress(GOOD[9:])).status_code == 200
    (seen,) = upstream.seen
    assert (len(seen.placeholders), "content-encoding" in seen.headers) == (1, False)


def test_other_encodings_websockets_and_unknown_routes(serve, upstream):
    gateway = serve()
    assert_refused(gateway.http.post(CHAT, content=GOOD, headers={"content-encoding": "br"}), 415, "gzip or zstd")
    assert_refused(
        gateway.http.get("/v1/realtime", headers={"connection": "upgrade", "upgrade": "websocket"}), 426, "HTTP"
    )
    for path in (
        "/invocations",
        f"{CHAT}/batch",
        f"{CHAT}/",
        "/sleep",
        "/docs",
        "/metrics",
        "/v1/ann@x.org",
        f"/{CHAT}",
    ):
        assert_refused(gateway.http.post(gateway.url + path, content=GOOD), 404, "Unknown route")
    assert_refused(gateway.http.get(CHAT), 404, "Unknown route")
    assert not upstream.seen


def test_a_body_saved_with_a_byte_order_mark_works(serve, upstream):
    assert serve().http.post(CHAT, content=b"\xef\xbb\xbf" + GOOD).status_code == 200
    assert upstream.seen[0].raw == GOOD


@pytest.mark.parametrize(
    "unit", ["a.", "1", "1.", "a@", "a@b.", "4111 ", "+1 234 567 8,", "\\", "[A_", "sk-", "eyJ-AKIA-", "+12000000,"]
)
def test_a_megabyte_of_near_matches_goes_through_unchanged(serve, upstream, unit, stream):
    """Quadratic work would take hours here, so the client's deadline is check enough."""
    text = unit * (2**20 // len(unit))
    upstream.says([text[start : start + 4000] for start in range(0, len(text), 4000)])
    assert serve({"use": "pii", "apply_to": ["input", "output"]}).ask(text, stream).content == text
    assert upstream.seen[0].last == text


def test_other_requests_go_on_while_a_large_one_is_scanned(serve, monkeypatch):
    scanning, may_finish, work = threading.Event(), threading.Event(), PartMasker.work

    def stuck_if_large(self, slots, part, size, *rest):
        if size > 2**20:
            scanning.set()
            may_finish.wait(100)
        return work(self, slots, part, size, *rest)

    monkeypatch.setattr(PartMasker, "work", stuck_if_large)
    gateway = serve({"use": "pii"})
    with ThreadPoolExecutor() as pool:
        large = pool.submit(gateway.post, "1" * 2**21)
        assert scanning.wait(30)
        try:
            assert gateway.post("hi").status_code == 200
        finally:
            may_finish.set()
    assert large.result().status_code == 200


def test_headers_that_a_server_must_put_up_with(serve, upstream):
    gateway = serve()
    offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": "AA"}
    for headers in (offer, offer, {"user-agent": "客户端/1".encode(), "authorization": "Bearer é".encode()}):
        assert gateway.http.post(CHAT, content=GOOD, headers=headers).status_code == 200
    assert [seen.raw for seen in upstream.seen] == [GOOD] * 3


@pytest.mark.parametrize("path", ["/v1/responses", "/v1/messages"])
def test_odd_shapes_inside_blocks_never_leak_or_crash(serve, upstream, path):
    gateway = serve({"use": "model_call_limit", "per_run": 9, "when": "tokens > 0"}, {"use": "pii", "media": "drop"})
    for kind in (
        "message",
        "function_call",
        "function_call_output",
        "tool_use",
        "tool_result",
        "thinking",
        ["a"],
        None,
    ):
        for shape in ("ann@x.org", ["ann@x.org"], [["ann@x.org"]], {"a": "ann@x.org"}, 7, [None], [{"type": {}}]):
            block = {
                "type": kind,
                **dict.fromkeys(("content", "input", "arguments", "output", "text", "source"), shape),
            }
            turns = [{"role": role, "content": [block]} for role in ("assistant", "user")]
            body = (
                {"input": [block, *turns], "tools": shape}
                if "responses" in path
                else {"messages": turns, "system": shape}
            )
            assert gateway.http.post(path, json=body).status_code == 200
    assert not [seen.text for seen in upstream.seen if "ann@x.org" in seen.text]


EDITING = [
    {"use": after_tool(lambda tool, text: f"{text}!")},
    {"use": before_model(lambda call: call.with_messages(each.with_text("x") for each in call.messages))},
    {"use": "prompt", "system": "Ours."},
    {"use": "tool_selector"},
    {"use": "context_edit", "trigger": {"messages": 1}, "keep_results": 0},
    {"use": "summarize", "trigger": {"messages": 1}, "keep_messages": 3},
    {"use": "trim", "keep_messages": 1, "step": 1, "recall": {"model": "e"}},
    {"use": "webhook", "url": "http://service.invalid"},
    *({"use": use} for use in ("pii", "cache", "prompt_cache")),
]
ODD = st.recursive(
    st.sampled_from(
        ["ann@x.org", "", "text", "tool_result", "tool_use", "function", "thinking", "compaction", 7, None]
    ),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["type", "text", "content", "function", "name", "cache_control"]), inner)
    ),
    max_leaves=8,
)
ODD_MESSAGES = st.fixed_dictionaries(
    {
        "role": st.sampled_from(["user", "assistant", "tool", "system"]),
        "content": st.none() | st.just("ann@x.org") | st.lists(ODD, max_size=3),
    },
    optional={"type": st.sampled_from(["function_call", "shell_call_output", "x"]), "tool_calls": ODD, "output": ODD},
)


@pytest.fixture(scope="module")
def editing():
    with Gateway(stages=EDITING) as gateway:
        yield gateway


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
@given(st.lists(ODD_MESSAGES, min_size=1, max_size=8), ODD, ODD)
@costly(examples=100)
def test_odd_shapes_never_crash_a_stage_that_edits_the_history(editing, api, messages, tools, other):
    body = {"input" if api == "responses" else "messages": messages, "system": other, "tool_choice": other}
    answer = editing.post([], False, api, None, None, None, {**body, "tools": tools})
    crashes = [error for _, error in answer.failures if not isinstance(error, Unavailable)]
    assert (answer.status, crashes) == (200, [])
