"""Prometheus metrics. Every label comes from a fixed set or from the policy, but for `model` and `tool`."""

import os
import re
from collections.abc import Callable, Container, Sequence
from functools import cache
from pathlib import Path

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    disable_created_metrics,
    generate_latest,
    multiprocess,
    values,
)

MAX_MODEL_LABELS = 100
MAX_TOOL_LABELS = 300
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"

_SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)
_OVERHEAD_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)

# A client can put anything in `model`, so a name must not look like an address, a number or a key.
_PLAIN_NAME = re.compile(r"(?!sk-|eyJ|AKIA)(?!.*(?:\w{32}|\d{9}|\d{3}[.-]\d{2,4}[.-]\d{4}))[\w./:-]{1,80}", re.ASCII)


def safe_label(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else "other"


def enable_multiprocess(folder: str) -> None:
    """Sums the metrics that this process makes from now on with those of the processes that it starts."""
    os.environ[SHARED_FOLDER] = folder
    values.ValueClass = values.get_value_class()  # type: ignore[no-untyped-call]  # It was chosen on import.


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]  # Several workers have none, so one has none either.
        self._registry = registry = CollectorRegistry()
        self._models: set[str] = set()
        self._tools: set[str] = set()

        # Each gives the series for its label values. `labels` itself checks them and takes a lock every time.
        def counter(name: str, about: str, *labels: str) -> Callable[..., Counter]:
            metric = Counter(name, about, labels, namespace="handrail", registry=registry)
            return cache(metric.labels) if labels else lambda: metric

        def histogram(name: str, about: str, buckets: Sequence[float], *by: str) -> Callable[..., Histogram]:
            return cache(Histogram(name, about, by or ["route"], "handrail", registry=registry, buckets=buckets).labels)

        self.requests = counter("requests_total", "Requests answered.", "route", "model", "status")
        self.decisions = counter("decisions_total", "Requests on which a stage acted.", "stage", "action", "mode")
        self.pii_entities = counter("pii_entities_total", "Distinct values found, per request.", "entity")
        self.attempts = counter("upstream_attempts_total", "Calls to upstreams.", "upstream", "outcome")
        self.tokens = counter("tokens_total", "Tokens that upstreams reported.", "model", "type")
        self.cached_tokens = counter("cached_tokens_total", "Input tokens in providers' caches.", "model", "type")
        self.helper_calls = counter("helper_calls_total", "Calls that stages made themselves.", "stage", "outcome")
        self.helper_duration = histogram("helper_duration_seconds", "How long those took.", _SECONDS, "stage")
        self.tool_calls = counter("tool_calls_total", "Tool calls that Handrail ran.", "stage", "tool", "outcome")
        self.tool_duration = histogram("tool_duration_seconds", "How long those took.", _SECONDS, "stage", "tool")
        self.hidden_turns = counter("hidden_turns_total", "Times that a model was asked again for one reply.")
        self.store_errors = counter("store_errors_total", "Steps that the store failed.")
        self.reloads = counter("policy_reloads_total", "Saves of the policy file.", "result")
        self.cost = counter("cost_total", "What the reported or estimated tokens come to, by `prices`.", "model")
        self.taken_out = counter("servers_taken_out_total", "Times that a circuit breaker opened.", "upstream")
        self.shed = counter("shed_total", "Requests and connections turned away to protect the worker.", "reason")
        self.audit_lines = counter("audit_lines_total", "Lines for the audit log.", "result")
        self.dropped_log_lines = counter("log_lines_dropped_total", "Lines that standard error did not take.")
        self.dropped_records = counter("records_dropped_total", "Requests whose record never reached the database.")
        self.database_errors = counter("database_errors_total", "Steps that the database failed.")
        self.waiting_records = Gauge(
            "handrail_records_waiting", "Records in the queue.", registry=registry, multiprocess_mode="livesum"
        )
        self.in_flight = Gauge(
            "handrail_requests_in_flight", "Requests being served.", registry=registry, multiprocess_mode="livesum"
        )
        self.duration = histogram("request_duration_seconds", "From request to last byte.", _SECONDS)
        self.first_token = histogram("time_to_first_token_seconds", "From request to a stream's start.", _SECONDS)
        self.overhead = histogram("overhead_seconds", "Time not spent waiting for others.", _OVERHEAD_SECONDS)
        self.policy_valid = Gauge(
            "handrail_policy_valid",
            "0 while the policy file is broken and an older one is in force.",
            registry=registry,
            multiprocess_mode="mostrecent",
        )
        self.policy_valid.set(1)
        for result in ("ok", "error"):
            self.reloads(result)
        # A series that appears with its first count would show no increase, and raise no alert.
        for result in ("written", "dropped", "failed"):
            self.audit_lines(result)
        for reason in ("max_in_flight", "max_buffered", "connections", "client_timeout", "headers"):
            self.shed(reason)

    def model_label(self, model: str, aliases: Container[str], *, served: bool) -> str:
        """A model's label. Names that no upstream served get half the room, so junk cannot crowd out real ones."""
        if not model or model in self._models or model in aliases:
            return model
        if len(self._models) < MAX_MODEL_LABELS // (1 if served else 2) and _PLAIN_NAME.fullmatch(model):
            self._models.add(model)
            return model
        return "other"

    def tool_label(self, tool: str) -> str:
        if len(self._tools) < MAX_TOOL_LABELS and _PLAIN_NAME.fullmatch(tool):
            self._tools.add(tool)
        return tool if tool in self._tools else "other"

    def render(self) -> bytes:
        if SHARED_FOLDER not in os.environ:
            return generate_latest(self._registry)
        for file in Path(os.environ[SHARED_FOLDER]).glob("gauge_livesum_*.db"):
            if not _is_running(int(file.stem.rpartition("_")[2])):  # Its requests are in flight no more.
                file.unlink(missing_ok=True)
        every_worker = CollectorRegistry()
        multiprocess.MultiProcessCollector(every_worker)  # type: ignore[no-untyped-call]
        return generate_latest(every_worker)


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError:
        return False
    return True
