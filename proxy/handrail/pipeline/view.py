"""What a request says, whatever its dialect. Everything is worked out on first use."""

from collections.abc import Iterable

from propcache import cached_property  # The standard library's takes a lock.

from handrail.dialects.base import Dialect
from handrail.dialects.view import Message, Part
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
