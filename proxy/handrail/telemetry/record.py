"""What happened to one request. Metrics are counted as it happens; the log line comes at the end."""

import hashlib
from asyncio import CancelledError
from collections import Counter
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from time import perf_counter, time
from typing import Any, Literal

from handrail.telemetry import log
from handrail.telemetry.metrics import Metrics, safe_label
from handrail.telemetry.recording import CALLING_STAGE
from handrail.telemetry.request_ids import new_request_id
from handrail.telemetry.trace import NO_TRACE, Trace

COST_UNITS = 10**9  # Cost is counted in whole billionths, so that no sum is rounded.
_MOST_TOOLS = 10
_LONGEST_TOOL = 100
_LONGEST_NAME = 256
_LONGEST_REASON = 600
_MOST_COST = 2 * 10**15


def shortened(name: str) -> str:
    """A user's or a session's name, of a bounded length."""
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[: _LONGEST_NAME - 17]}…{hashlib.sha256(name.encode(errors='surrogatepass')).hexdigest()[:16]}"


class Record:
    def __init__(self, metrics: Metrics, aliases: Container[str] = ()) -> None:
        self.id = new_request_id()
        self.route = "unknown"
        self.model = ""
        self.key: str | None = None
        self.team: str | None = None
        self.session: str | None = None
        # These two are the client's own words, so they go only into the history, and there only hashed or encrypted.
        self.user = self.session_name = ""
        self.spend: dict[str, list[int]] = {}  # By model: input and output tokens, and cost, as budgets count them.
        self.answering_model = ""
        self.left_in_store: list[tuple[str, Literal["session", "item"], str, float]] = []  # Scope, kind, id, lifetime.
        self.stream = False
        self.error: str | None = None
        self.failed_with: int | None = None  # The error's own status, also where a stream had its 200.
        self.has_acted = False  # A tool has run here that may have changed something.
        self.waited = 0.0  # Seconds spent on the client's upload, on upstreams and in backoff.
        self.unreported: Counter[str] | None = None  # For the audit log: estimates of tokens that no upstream reported.
        self.trace: Trace = NO_TRACE
        self.action: str | None = None  # `end` if a stage has ended the reply, or else `skip` if one withheld a call.
        self._hidden_turns = 0
        self._cost = 0.0
        self._status: int | None = None
        self._duration = 0.0
        self.attempts: list[dict[str, str]] = []
        self.failures: list[tuple[str, Exception]] = []  # By stage. For policy tests: a message may quote a request.
        self.approvals: list[dict[str, str]] = []
        self._metrics = metrics
        self._aliases = aliases
        self._started = perf_counter()
        self._decisions: dict[tuple[str, str, str], int] = {}
        self._tools: dict[tuple[str, ...], dict[str, None]] = {}
        self._reasons: dict[tuple[str, str], str] = {}
        self._conditions: dict[str, str] = {}
        self._entities: dict[str, int] = {}
        self._tokens: dict[str, int] = {}

    def decide(self, stage: str, action: str, mode: str, count: int = 1, tool: str = "") -> None:
        decision = (stage, action, mode)
        if tool and len(named := self._tools.setdefault(decision, {})) < _MOST_TOOLS:
            named[tool[:_LONGEST_TOOL]] = None
        if decision not in self._decisions:
            self._metrics.decisions(*decision).inc()
        self._decisions[decision] = self._decisions.get(decision, 0) + count
        if action in ("end", "skip") and mode == "enforce" and self.action != "end":
            self.action = action

    def explain(self, stage: str, action: str, reason: str, condition: str | None = None) -> None:
        """Notes why a stage acted, for the history. The first reason stands. It must hold no text of the request."""
        if reason:
            self._reasons.setdefault((stage, action), reason[:_LONGEST_REASON])
        if condition:
            self._conditions[stage] = condition

    def spent(self, model: str, input_tokens: int, output_tokens: int, cost: float, *, is_helper: bool) -> None:
        label = self._metrics.model_label(model, self._aliases, served=True)
        label = safe_label(model) if label == "other" else label  # Metrics have room for few names; spend has for all.
        sums = self.spend.setdefault(label, [0, 0, 0])
        sums[:] = sums[0] + input_tokens, sums[1] + output_tokens, sums[2] + min(round(cost * COST_UNITS), _MOST_COST)
        self.answering_model = (is_helper and self.answering_model) or label

    @property
    def started(self) -> float:
        """When the request began, in Unix seconds."""
        return round(time() - perf_counter() + self._started, 6)

    @property
    def decisions(self) -> list[dict[str, Any]]:
        return [
            {"stage": stage, "action": action, "mode": mode, "count": count}
            for (stage, action, mode), count in self._decisions.items()
        ]

    def tools_of(self, decision: Mapping[str, Any]) -> list[str]:
        """The tools that a decision was about. A model wrote their names, so they stay out of the log."""
        return list(self._tools.get((decision["stage"], decision["action"], decision["mode"]), ()))

    def hidden_turn(self) -> None:
        self._metrics.hidden_turns().inc()
        self._hidden_turns += 1

    def found(self, entities: Mapping[str, int]) -> None:
        for entity, count in entities.items():
            self._metrics.pii_entities(entity).inc(count)
            self._entities[entity] = self._entities.get(entity, 0) + count

    def attempted(self, upstream: str, outcome: str) -> None:
        self._metrics.attempts(upstream, outcome).inc()
        self.attempts.append({"upstream": upstream, "outcome": outcome})

    def breaker_opened(self, upstream: str, server: int) -> None:
        """Records that a circuit breaker opened. `server` is an index in `urls`, as a URL may hold a secret."""
        self._metrics.taken_out(upstream).inc()
        log.warning("server_taken_out", request_id=self.id, upstream=upstream, server=server)

    def used(
        self, model: str, input_tokens: int, output_tokens: int, cache_read: int, cache_written: int, cost: float
    ) -> None:
        metrics = self._metrics
        label = metrics.model_label(model, self._aliases, served=True)
        if cost > 0:
            metrics.cost(label).inc(cost)
            self._cost += cost
        for metric, prefix, kind, count in (
            (metrics.tokens, "", "input", input_tokens),
            (metrics.tokens, "", "output", output_tokens),
            (metrics.cached_tokens, "cache_", "read", cache_read),
            (metrics.cached_tokens, "cache_", "write", cache_written),
        ):
            if count > 0:
                metric(label, kind).inc(count)
                self._tokens[prefix + kind] = self._tokens.get(prefix + kind, 0) + count

    @contextmanager
    def helper_call(self, stage: str) -> Iterator[None]:
        """Times and counts a stage's own call to a model or a service."""
        started, waited, outcome = perf_counter(), self.waited, "error"
        outer = CALLING_STAGE.set(stage)
        try:
            yield
            outcome = "ok"
        except CancelledError:
            outcome = "abandoned"
            raise
        finally:
            CALLING_STAGE.reset(outer)
            took = perf_counter() - started
            self.waited = waited + took
            self._metrics.helper_calls(stage, outcome).inc()
            self._metrics.helper_duration(stage).observe(took)

    def tool_ran(self, stage: str, tool: str, outcome: str, seconds: float) -> None:
        label = self._metrics.tool_label(tool)
        self._metrics.tool_calls(stage, label, outcome).inc()
        self._metrics.tool_duration(stage, label).observe(seconds)

    def store_failed(self, cause: str) -> None:
        self._metrics.store_errors().inc()
        log.warning("store_error", request_id=self.id, cause=cause)

    def stream_started(self) -> None:
        self._metrics.first_token(self.route).observe(perf_counter() - self._started)

    def answered(self, status: int) -> None:
        """Counts the request. Call it before the last byte goes out, so that a scrape after the reply sees it."""
        if self._status is not None:
            return
        self._status = status
        self._duration = perf_counter() - self._started
        label = self._metrics.model_label(self.model, self._aliases, served=status == 200)
        self.model = safe_label(self.model) if label == "other" and status == 200 else label
        self._metrics.requests(self.route, label, str(status)).inc()
        self._metrics.duration(self.route).observe(self._duration)
        self._metrics.overhead(self.route).observe(max(0.0, self._duration - self.waited))

    def summary(self) -> dict[str, Any]:
        """The request's fields for the log, the audit log and the trace. They hold no user's text."""
        return {
            "request_id": self.id,
            "route": self.route,
            "model": self.model,
            "status": self._status,
            "error": self.error,
            "stream": self.stream,
            "key": self.key,
            "team": self.team,
            "session": self.session,
            "duration_ms": round(self._duration * 1000, 1),
            "attempts": self.attempts,
            "hidden_turns": self._hidden_turns,
            "decisions": self.decisions,
            "entities": self._entities,
            "tokens": self._tokens,
            "cost": round(self._cost, 9),
            "trace_id": self.trace.id,
        }

    def history(self, summary: dict[str, Any]) -> dict[str, Any]:
        """`summary`, with what only the history has: why each stage acted, and what was spent on each model."""
        decisions = summary["decisions"]
        if self._reasons or self._conditions or self._tools:
            decisions = [{**each, **self._explanation(each)} for each in decisions]
        return {**summary, "decisions": decisions, "approvals": self.approvals, "spend": self.spend}

    def _explanation(self, decision: Mapping[str, Any]) -> dict[str, Any]:
        reason = self._reasons.get((decision["stage"], decision["action"]), "")
        tools = list(map(safe_label, self.tools_of(decision)))
        return {"reason": reason, "when": self._conditions.get(decision["stage"]), "tools": tools}
