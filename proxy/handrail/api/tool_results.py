"""Hands each tool result to a function once, and keeps what it put in the result's place.

The client resends the original on every turn. A result that we have no record of counts as just arrived.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable
from functools import partial

from handrail import jsonio
from handrail.api.arguments import Unreadable
from handrail.api.call import Call
from handrail.api.refusals import report_failure
from handrail.api.reply import Reply
from handrail.api.stage import Stage
from handrail.api.stage_cache import StageCache
from handrail.api.tool_call import NOT_RUN, ToolCall
from handrail.api.verdicts import Deny, End
from handrail.dialects.parts import Message, ToolUse
from handrail.errors import StageFailed
from handrail.jsonio import Json

Handler = Callable[[ToolCall, str], Awaitable[str | End | Deny | None]]

_TIMEOUT = 60
_WITHHELD = "The result was withheld, as the policy could not check it."
_VERDICTS: dict[str, type[End | Deny]] = {"End": End, "Deny": Deny}


class ToolResults:
    def __init__(self, call: Call, stage: Stage) -> None:
        self._stage = stage
        self._call = call
        self._cache = StageCache(call, stage.name)

    async def handled(self, handle: Handler) -> Call | End | Deny:
        call, cache = self._call, self._cache
        messages, results = list(call.messages), await self._results()
        owner = call.request.session.given_name or "", call.user
        keys, repeats = {}, Counter[str]()
        for at, use in results.items():
            key = cache.key(
                *owner, use.id, use.name, jsonio.canonical(jsonio.parse_leniently(use.arguments)), messages[at].text
            )
            repeats[key] += 1
            keys[at] = cache.key(key, str(repeats[key]))
        known = await cache.get(list(keys.values()))
        answered = max((at for at, message in enumerate(messages) if message.role == "assistant"), default=-1)
        verdicts = []
        for at, key in keys.items():
            if at < answered and key in known:
                kind, text = jsonio.loads(known[key])
            else:
                # Some servers number all calls alike, so only its place tells a new result from an old one.
                place = cache.key(key, await call.request.session.name(), str(at))
                run = partial(self._run, handle, results[at], messages[at], key, is_old=at < answered)
                kind, text = await cache.once(place, run, _TIMEOUT)
            if kind in _VERDICTS and at > answered:
                verdicts.append(_VERDICTS[kind](text))
            elif text is not None:  # An old refusal must not block the conversation, nor its result get through.
                messages[at] = messages[at].with_text(text)
        return verdicts[0] if verdicts else call.with_messages(messages)

    def noting_calls(self, reply: Reply) -> Reply:
        """Stores a reply's calls if the provider keeps the history, where a result does not name its call."""
        tools = self._call.view.dialect.tools

        async def note(messages: dict[int, Message]) -> None:
            if uses := messages[0].tool_calls:
                await self._cache.put({await self._key_of(use.id): jsonio.dumps(list(use)) for use in uses})

        return reply.on_end(note) if tools and tools.is_stored(self._call.view.body) else reply

    async def _results(self) -> dict[int, ToolUse]:
        """The call that each result answers, by the result's place. A call that a stage withheld has no result."""
        sent = {id for message in self._call.request.view.messages for id in message.answers}
        waiting: dict[str, deque[ToolUse]] = defaultdict(deque)
        results = {}
        for at, message in enumerate(self._call.messages):
            for use in message.tool_calls:
                waiting[use.id].append(use)
            for id in message.answers:
                asked = waiting[id].popleft() if waiting[id] else None
                if id in sent or not message.text.startswith(NOT_RUN):
                    results[at] = asked or await self._noted(id)
        return results

    async def _noted(self, id: str) -> ToolUse:
        noted = await self._cache.get([key := await self._key_of(id)])
        return ToolUse(*jsonio.loads(noted[key])) if noted else ToolUse(id, "", "")

    async def _key_of(self, id: str) -> str:
        return self._cache.key("call", await self._call.request.session.name(), id)

    async def _run(self, handle: Handler, use: ToolUse, result: Message, key: str, *, is_old: bool) -> Json:
        """Handles one result. If that fails on an old one, it is withheld, or the failure would recur on every turn."""
        stage, call = self._stage, self._call
        try:
            outcome = await handle(ToolCall(call, *use), result.text)
        except Unreadable:
            outcome = _WITHHELD
        except Exception as error:
            try:
                report_failure(stage, call, error)
                outcome = None
            except StageFailed:
                if not is_old:
                    raise
                outcome = _WITHHELD
        record = [type(outcome).__name__, outcome.message] if isinstance(outcome, End | Deny) else ["", outcome]
        await self._cache.put({key: jsonio.dumps(record)})
        return record
