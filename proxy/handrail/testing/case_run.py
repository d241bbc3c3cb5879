"""Runs one case of a test file, in one API and one form, and says what was not as expected."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

from handrail import jsonio
from handrail.dialects.parts import strings
from handrail.jsonio import Json
from handrail.testing import cases
from handrail.testing.conversations import Api, assistant, result, tool_use
from handrail.testing.gateway import Answer, Gateway
from handrail.testing.replies import Raw, Say, failure, moderation
from handrail.testing.scripted import Seen

_ANY_PLACEHOLDER = re.compile(r"\[([A-Z][A-Z0-9_]*_)\*\]")
_MAX_SHOWN = 600


class CaseRun:
    def __init__(self, gateway: Gateway, case: cases.Case, api: Api, *, stream: bool) -> None:
        self.faults: list[str] = []
        self._gateway = gateway
        self._case = case
        gateway.model.says(*(partial(_reply, each) for each in case.replies))
        gateway.webhook.says(lambda seen: case.webhook.get(seen.body.get("event"), {"action": "allow"}))
        gateway.lookup.says(case.lookup)
        gateway.moderation.says(partial(moderation, scores=partial(_scores, case)))
        gateway.tools |= {name: partial(_next_result, list(results)) for name, results in case.results.items()}

        request, approvals = case.request, list(case.approvals)
        messages = [message for entry in request.messages for message in _messages(entry)]
        fields = {**({"model": request.model} if request.model else {}), **request.body}
        headers = {"x-session-id": "test", **request.headers}
        with ThreadPoolExecutor(1) as pool:
            for _ in range(request.repeat):
                gateway.model.seen.clear()
                asking = pool.submit(gateway.post, messages, stream, api, request.tools, request.key, headers, fields)
                while wait([asking], timeout=0.05).not_done:
                    self._decide(approvals)
                self.answer: Answer = asking.result()
        if approvals:
            self.faults.append(f"{len(approvals)} of the case's approvals were never asked for")
        self.faults += [*self._upstream_faults(), *self._client_faults(), *self._decision_faults()]

    def _decide(self, approvals: list[cases.Decision]) -> None:
        for waiting in self._gateway.approvals():
            try:
                if not approvals:
                    raise ValueError("the case has no decision for it")
                self._gateway.decide(waiting["id"], **approvals.pop(0).model_dump(exclude_none=True))
            except ValueError as error:
                self.faults.append(f"'{waiting['tool']}' waited for approval, but {error}")
                self._gateway.decide(waiting["id"], "reject")

    def _upstream_faults(self) -> Iterator[str]:
        expected, calls = self._case.expect.upstream, self._gateway.model.seen
        if expected is not None and len(expected) != len(calls):
            yield f"upstream: expected {len(expected)} calls, got {len(calls)}"
        for at, (wanted, seen) in enumerate(zip(expected or (), calls, strict=False)):
            place = f"upstream[{at}]"
            yield from _mismatch(f"{place}.name", wanted.name, seen.upstream)
            yield from _mismatch(f"{place}.model", wanted.model, seen.body.get("model"))
            yield from _mismatch(f"{place}.tools", wanted.tools and sorted(wanted.tools), sorted(seen.tools))
            # Texts as they read, and the body as it is spelled.
            everything = "\n".join([*(text for _, text in strings(seen.body, ())), seen.text])
            yield from _text_faults(place, wanted, everything, everything, seen.text)

    def _client_faults(self) -> Iterator[str]:
        wanted, answer = self._case.expect.client, self.answer
        if wanted.status != answer.status:
            yield f"client.status: expected {wanted.status}, got {answer.status} {answer.error}".strip()
        yield from _mismatch("client.text", wanted.text, answer.text)
        got = "\n".join(filter(None, [answer.text, *(call.arguments for call in answer.tool_calls), answer.error]))
        yield from _text_faults("client", wanted, got, f"{got}\n{answer.raw}", got)
        if wanted.tool_calls is not None:
            names = [call.name for call in wanted.tool_calls]
            yield from _mismatch("client.tool_calls", names, [call.name for call in answer.tool_calls])
            for at, (one, other) in enumerate(zip(wanted.tool_calls, answer.tool_calls, strict=False)):
                arguments = jsonio.parse_leniently(other.arguments)
                yield from _mismatch(f"client.tool_calls[{at}].arguments", one.arguments, arguments)

    def _decision_faults(self) -> Iterator[str]:
        for stage, wanted in self._case.expect.decisions.items():
            taken = [action for name, action in self.answer.decisions if name == stage]
            if not (set(wanted) <= set(taken) and (wanted or not taken)):
                yield f"decisions.{stage}: expected {', '.join(wanted) or 'none'}, got {', '.join(taken) or 'none'}"


def _messages(entry: cases.HistoryMessage) -> list[Json]:
    if entry.tool:
        use = tool_use(entry.tool, **entry.arguments)
        return [assistant(None, use), result(use.id, entry.result * entry.times)]
    (role,) = entry.model_fields_set - {"times"}
    return [{"role": role, "content": getattr(entry, role) * entry.times}]


def _reply(reply: cases.Reply, seen: Seen) -> Say | Raw:
    def filled(text: str) -> str:
        """Fills `[PERSON_*]` with the first such placeholder that the model was sent. No test can know its hash."""
        return _ANY_PLACEHOLDER.sub(
            lambda star: next((each for each in seen.placeholders if each[1:-9] == star[1]), star[0]), text
        )

    if reply.status >= 300:
        return failure(reply.status, reply.text or "It failed.")
    uses = [tool_use(call.name, filled(jsonio.dumps(call.arguments or {}).decode())) for call in reply.tool_calls]
    return Say(filled(reply.text), uses)


def _scores(case: cases.Case, text: str) -> dict[str, float]:
    named = (each for scores in case.moderation.values() for each in scores)
    found = (scores for words, scores in case.moderation.items() if _pattern(words).search(text))
    # A category that the case names is one that the endpoint knows, for every text.
    return dict.fromkeys(named, 0.0) | {name: score for scores in found for name, score in scores.items()}


def _next_result(results: list[cases.ToolResult], arguments: Json) -> str:
    given = results.pop(0) if len(results) > 1 else results[0]
    if given.error:
        raise RuntimeError(given.error)
    return given.text


def _mismatch(place: str, expected: Json, got: Json) -> Iterator[str]:
    if expected is not None and jsonio.canonical(expected) != jsonio.canonical(got):
        yield f"{place}: expected {_shown(expected)}, got {_shown(got)}"


def _text_faults(
    place: str, wanted: cases.UpstreamSees | cases.ClientSees, readable: str, everything: str, shown: str
) -> Iterator[str]:
    for text in wanted.contains:
        if not _pattern(text).search(readable):
            yield f"{place}.contains: {_shown(text)} is not in {_clipped(shown) or 'an empty text'}"
    for text in wanted.excludes:
        if _pattern(text).search(everything):
            yield f"{place}.excludes: {_shown(text)} is in {_clipped(shown)}"


def _pattern(text: str) -> re.Pattern[str]:
    pieces = _ANY_PLACEHOLDER.split(text)
    return re.compile("".join(rf"\[{each}[0-9a-f]+\]" if at % 2 else re.escape(each) for at, each in enumerate(pieces)))


def _shown(value: Json) -> str:
    return _clipped(jsonio.dumps(value).decode())


def _clipped(text: str) -> str:
    printable = text.encode(errors="backslashreplace").decode().replace("\n", "\\n")
    return printable if len(printable) <= _MAX_SHOWN else f"{printable[:_MAX_SHOWN]}…"
