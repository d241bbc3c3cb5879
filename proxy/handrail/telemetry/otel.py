"""OpenTelemetry traces, by the GenAI conventions. Import it only for a policy that asks for them.

No span has text: only names from the policy, numbers, and names that are fit to be a metric's label.
"""

from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from urllib.parse import urlsplit

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import ParentBasedTraceIdRatio
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from handrail.errors import HandrailError
from handrail.proxies import Proxies, requests_session
from handrail.telemetry.metrics import safe_label
from handrail.telemetry.trace import AttemptSpan, Trace

_OPERATIONS = {"completions": "text_completion", "embeddings": "embeddings", "moderations": "moderations"}
_EXPORT_TIMEOUT = 5
_W3C = TraceContextTextMapPropagator()

# Our own, and set afresh by each request: libraries that trace themselves would add spans that hold text.
_parent: ContextVar[Context] = ContextVar("parent")


class Exporter:
    def __init__(self, url: str, headers: Mapping[str, str], sample: float, service: str) -> None:
        resource = Resource.create({"service.name": service})
        self._provider = TracerProvider(ParentBasedTraceIdRatio(sample), resource, shutdown_on_exit=False)
        url = url if urlsplit(url).path.strip("/") else f"{url.rstrip('/')}/v1/traces"
        session = requests_session() if Proxies() else None
        exporter = OTLPSpanExporter(url, headers=dict(headers), timeout=_EXPORT_TIMEOUT, session=session)
        self._provider.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=1000))
        self._tracer = self._provider.get_tracer("handrail")

    def begin(self, headers: Mapping[str, str]) -> Trace:
        return _Trace(self._tracer, _W3C.extract({"traceparent": headers.get("traceparent", "")}, Context()))

    def close(self) -> None:
        self._provider.shutdown()


class _Trace(Trace):
    def __init__(self, tracer: Tracer, caller_context: Context) -> None:
        self._tracer = tracer
        self._root = tracer.start_span("handrail", caller_context, SpanKind.SERVER)
        self.id = f"{self._root.get_span_context().trace_id:032x}"
        _parent.set(set_span_in_context(self._root, Context()))

    @contextmanager
    def stage(self, name: str, use: str, mode: str, tool: str = "") -> Iterator[None]:
        attributes = {"handrail.stage.name": name, "handrail.stage.use": use, "handrail.stage.mode": mode}
        attributes |= {"gen_ai.tool.name": safe_label(tool)} if tool else {}
        span = self._tracer.start_span(f"stage {name}", _parent.get(), attributes=attributes)
        outer = _parent.set(set_span_in_context(span, Context()))
        try:
            yield
        except Exception as error:
            _mark_failed(span, error.code if isinstance(error, HandrailError) else type(error).__name__)
            raise
        finally:
            _parent.reset(outer)
            span.end()

    def attempt(self, route: str, model: str, upstream: str, api: str, url: str) -> AttemptSpan:
        operation, server = _OPERATIONS.get(route, "chat"), urlsplit(url)
        attributes: dict[str, str | int] = {
            "gen_ai.operation.name": operation,
            "gen_ai.provider.name": api,
            "gen_ai.request.model": safe_label(model),
            "server.address": server.hostname or "",
            "server.port": server.port or (443 if server.scheme == "https" else 80),
            "handrail.upstream": upstream,
        }
        span = self._tracer.start_span(f"{operation} {safe_label(model)}", _parent.get(), SpanKind.CLIENT, attributes)
        return _AttemptSpan(span)

    def end(self, summary: Mapping[str, Any]) -> None:
        root = self._root
        root.update_name(f"handrail {summary['route']}")
        root.set_attribute("http.response.status_code", summary["status"])
        for name, key in (
            ("handrail.request_id", "request_id"),
            ("handrail.key", "key"),
            ("gen_ai.request.model", "model"),
            ("gen_ai.conversation.id", "session"),
        ):
            if summary[key]:
                root.set_attribute(name, summary[key])
        for decision in summary["decisions"]:
            root.add_event("handrail.decision", {f"handrail.{key}": value for key, value in decision.items()})
        if summary["error"]:
            _mark_failed(root, summary["error"])
        root.end()


class _AttemptSpan(AttemptSpan):
    def __init__(self, span: Span) -> None:
        self._span = span

    def inject_headers(self, headers: MutableMapping[str, str]) -> None:
        _W3C.inject(headers, set_span_in_context(self._span, Context()))

    def used(self, input_tokens: int, output_tokens: int) -> None:
        if self._span.is_recording():
            self._span.set_attribute("gen_ai.usage.input_tokens", input_tokens)
            self._span.set_attribute("gen_ai.usage.output_tokens", output_tokens)

    def end(self, error: str = "") -> None:
        if self._span.is_recording():
            if error:
                _mark_failed(self._span, error)
            self._span.end()


def _mark_failed(span: Span, kind: str) -> None:
    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR)
