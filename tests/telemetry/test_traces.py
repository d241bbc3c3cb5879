import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from handrail.policy import checks, loading
from handrail.policy.problems import PolicyError
from handrail.testing import failure
from handrail.testing.replies import Raw
from handrail.testing.scripted import ScriptedServer
from tests.support.tools import NO_DELETE, calling

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
TRACEPARENT = {"traceparent": f"00-{TRACE}-{PARENT}-01", "baggage": "who=ann@x.org"}


@pytest.fixture
def collector():
    server = ScriptedServer()
    server.says(Raw([], headers={"content-type": "application/x-protobuf"}))
    yield server
    server.stop()


@pytest.fixture
def traced(serve, collector, closing):
    """Sends one request, and gives the spans that the collector has once Handrail has stopped."""

    def run(*stages, sample=1, headers=TRACEPARENT, stream=False, **settings):
        gateway = serve(*stages, tracing={"url": collector.url.removesuffix("/v1"), "sample": sample}, **settings)
        gateway.post(
            "Unmistakable ann@x.org", headers, user="ann@x.org", stream=stream, stream_options={"include_usage": True}
        )
        gateway.close()
        exports = (ExportTraceServiceRequest.FromString(seen.raw) for seen in collector.seen)
        return [
            span for each in exports for of in each.resource_spans for scope in of.scope_spans for span in scope.spans
        ]

    return run


def about(span):
    return {each.key: each.value.string_value or each.value.int_value for each in span.attributes}


def test_a_span_for_each_stage_and_attempt_and_no_text(traced, collector, upstream, backup, with_backup, stream):
    upstream.says(failure(500, "Unmistakable."))
    backup.says(calling("delete", file="Unmistakable"), "Unmistakable.")
    spans = traced(NO_DELETE, {"use": "fallback", "models": ["spare"]}, {"use": "pii"}, stream=stream, **with_backup)
    names = {span.span_id: span.name for span in spans} | {bytes.fromhex(PARENT): "client"}
    assert {(names[span.parent_span_id], span.name) for span in spans} == {
        ("client", "handrail chat"),
        ("handrail chat", "stage fallback"),
        ("handrail chat", "stage tool_rules"),
        ("stage fallback", "stage pii"),
        ("stage pii", "chat m"),
        ("stage pii", "chat m2"),
    }
    assert {span.trace_id.hex() for span in spans} == {TRACE}
    failed, answered, root = (
        next(span for span in spans if span.name == name) for name in ("chat m", "chat m2", "handrail chat")
    )
    assert (about(failed)["error.type"], failed.status.code, answered.status.code) == ("server_error", 2, 0)
    expected = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m2", "gen_ai.usage.input_tokens": 7}
    assert expected.items() <= about(answered).items()
    assert backup.seen[0].headers["traceparent"] == f"00-{TRACE}-{answered.span_id.hex()}-01"
    assert {about(event)["handrail.action"] for event in root.events} == {"pseudonymize", "fallback", "skip"}
    assert {seen.path for seen in collector.seen} == {"/v1/traces"}
    assert not [seen for seen in collector.seen if b"nmistakable" in seen.raw or b"x.org" in seen.raw]


def test_a_request_that_is_not_sampled_leaves_no_span(traced, upstream):
    assert traced({"use": "pii"}, sample=0, headers={}) == []
    assert int(upstream.seen[0].headers["traceparent"][-2:], 16) & 1 == 0


def test_with_tracing_off_only_a_well_formed_traceparent_goes_on(serve, upstream):
    gateway = serve()
    for headers in (TRACEPARENT, {"traceparent": "ann@x.org"}):
        gateway.post("hi", headers)
    assert [seen.headers.get("traceparent") for seen in upstream.seen] == [TRACEPARENT["traceparent"], None]
    assert "baggage" not in upstream.seen[0].headers


def test_without_the_extra_the_policy_names_it(write_policy, monkeypatch):
    monkeypatch.setattr(checks, "find_spec", lambda _: None)
    with pytest.raises(PolicyError, match=r"handrail\[otel\]"):
        loading.Source(write_policy(tracing={"url": "http://localhost:4318"})).load()
