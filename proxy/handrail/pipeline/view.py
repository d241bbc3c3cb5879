"""What a request says, whatever its dialect. Everything is worked out on first use."""

from collections.abc import Iterable, Iterator

from propcache import cached_property  # The standard library's takes a lock.

from handrail.dialects.base import Dialect
from handrail.dialects.tools import WireCall
from handrail.dialects.view import Message, Part, mapping, sequence, string
from handrail.jsonio import Json, Path
from handrail.pipeline import tokens

_TOKENS_PER_MESSAGE = 4


class View:
    def __init__(self, dialect: Dialect, body: dict[str, Json]) -> None:
        self.dialect = dialect
        self.body = body

    @cached_property
    def parts(self) -> list[Part]:
        return self.dialect.parts(self.body)

    @cached_property
    def turns(self) -> list[Part]:
        return self.dialect.turns(self.parts)

    @cached_property
    def answered(self) -> int:
        """How many of `turns` there are up to and including the last assistant message."""
        turns = self.turns
        return next((index + 1 for index in reversed(range(len(turns))) if turns[index].role == "assistant"), 0)

    @property
    def continues_run(self) -> bool:
        return any(part.role == "tool" for part in self.turns[self.answered :])

    @cached_property
    def newest(self) -> list[Part]:
        """What this request adds. An unanswered message before the last may be one that we refused."""
        if not self.dialect.has_history:
            return self.parts
        latest = self.turns[-1:]
        if latest and latest[0].role == "tool":
            latest = [part for part in self.turns[self.answered :] if part.role == "tool"]
        setup = [] if self.answered else [part for part in self.parts if part.role in ("system", "other")]
        return setup + latest

    def message(self, part: Part) -> Message:
        return self.dialect.message(part)

    @property
    def unreadable(self) -> str | None:
        return self.dialect.unreadable(self.body)

    def media(self, parts: Iterable[Part], note: str) -> dict[Path, Json]:
        """The edits that would replace each image, audio clip and file in `parts` with `note`."""
        return {path: new for part in parts for path, new in self.dialect.media(part, note).items()}

    def tool_results(self, *, whole_run: bool = False) -> Iterator[tuple[str, WireCall | None, Json]]:
        """The id, call and content of each result that this request adds. The call may be at the provider."""
        tools, turns = self.dialect.tools, self.turns
        if tools is None or not self.continues_run:
            return
        start = max(0, self.answered - 1)
        while whole_run and start and not (turns[start].role == "user" and turns[start - 1].role != "tool"):
            start -= 1
        calls: list[WireCall] = []
        for part in turns[start:]:
            if part.role == "assistant":
                calls = tools.calls_in(sequence(part.value) or [part.value])
            for id, content in tools.results_in(part.value) if part.role == "tool" else ():
                at = next((at for at, call in enumerate(calls) if call.id == id), None)  # Ids can repeat.
                yield id, None if at is None else calls.pop(at), content

    @cached_property
    def tools_used(self) -> list[str]:
        """The names of the tools that the history shows to have been called, hosted ones included."""
        tools = self.dialect.tools
        if tools is None:
            return []
        items = [part.value for part in self.parts if part.role == "assistant"]
        hosted = (name for item in items for names in tools.hosted_calls(item) for name in names)
        return list({*(call.name for call in tools.calls_in(items)), *hosted})

    @property
    def tools_declared(self) -> set[str]:
        return self.dialect.tools.declared(self.body) if self.dialect.tools else set()

    @property
    def user(self) -> str:
        body = self.body
        named = (body.get("user"), body.get("safety_identifier"), mapping(body.get("metadata")).get("user_id"))
        return next(filter(None, map(string, named)), "")

    @property
    def user_text(self) -> str:
        asked = [part for part in self.turns if part.role == "user"]
        # Without a history, every item of a batch is as much the user's last word as any other.
        return "\n".join(self.message(part).text for part in (asked[-1:] if self.dialect.has_history else asked))

    @cached_property
    def tokens(self) -> int:
        texts = (slot.text for part in self.parts for slot in self.dialect.slots(part))
        messages = sum(part.role != "other" for part in self.parts) if self.dialect.has_history else 0
        return tokens.estimate(" ".join(texts)) + _TOKENS_PER_MESSAGE * messages
