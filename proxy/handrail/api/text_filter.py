"""Finds terms and patterns in a reply as it flows, however the upstream cuts it into pieces."""

from collections.abc import Callable, Sequence
from functools import cached_property

from handrail.api.filters.endings import EndChoices
from handrail.api.filters.error_guard import redacted_error
from handrail.api.filters.holdback import MatchAction
from handrail.api.filters.rewrite import Rewrite
from handrail.api.reply import Reply
from handrail.detect.folding import fold
from handrail.detect.reading import Hit
from handrail.detect.scanner import Scanner
from handrail.detect.terms import rules_for
from handrail.dialects.events import Channel
from handrail.errors import UpstreamError


class TextFilter:
    """Terms match anywhere, in any letter case, and patterns are RE2. It reads text, reasoning and tool arguments."""

    def __init__(self, terms: Sequence[str] = (), patterns: Sequence[str] = ()) -> None:
        if not all(fold(term).strip() for term in terms):
            raise ValueError("has a term made only of invisible characters")
        self._terms, self._patterns = terms, patterns

    @cached_property
    def _scanner(self) -> Scanner:
        return Scanner(rules_for(self._terms, self._patterns))

    def prepare(self) -> None:
        """Compiles it now, and not in the first request."""
        self._scanner.warm_up()

    def replacing(self, reply: Reply, replace: Callable[[str], str]) -> Reply:
        """The reply with what `replace` gives in each match's place."""
        return reply.through(Rewrite(self._scanner, lambda _, hit: replace(hit.value), forbids=lambda _: True))

    def ending(self, reply: Reply, message: str, on_match: Callable[[str], object], *, keep_text: bool = True) -> Reply:
        """The reply cut at its first match, and ended with `message` and no tool call."""
        ended: set[int] = set()

        def stop(channel: Channel, hit: Hit) -> MatchAction:
            on_match(hit.value)
            ended.add(channel.choice)
            return MatchAction.STOP

        cut = reply.through(Rewrite(self._scanner, stop, forbids=lambda _: True))
        return cut.through(EndChoices(ended, message, keep_text=keep_text))

    async def replacing_in_error(self, error: UpstreamError, replace: Callable[[str], str]) -> UpstreamError:
        """The same for an upstream's error, which can quote the reply or the prompt."""
        return await redacted_error(error, self._scanner, lambda hit: replace(hit.value), lambda: None)
