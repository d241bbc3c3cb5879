"""One request's use of a name model. What it finds is kept in the store, so no replica reads a text again."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from handrail import jsonio
from handrail.api import Call, Channel, Reply, StageCache, StoreDown, Text, Unavailable
from handrail.detect.known import KnownValues
from handrail.detect.reading import reading_of
from handrail.detect.rules import Span, without_overlaps
from handrail.detect.scanner import Scan, Scanner
from handrail.models.names import NameFinder


class NameSearch:
    def __init__(self, finder: NameFinder, call: Call, stage: str, failed: Callable[[Exception], None]) -> None:
        """`failed` raises, unless the request may go on with patterns alone."""
        self._finder = finder
        self._request = call.request
        self._cache = StageCache(call, stage)
        self._stage = stage
        self._failed = failed
        self._found: dict[str, Sequence[Span]] = {}
        self._is_down = False

    async def spans(self, texts: Sequence[str]) -> Mapping[str, Sequence[Span]] | None:
        keys = {self._cache.key(self._finder.identity, text): text for text in texts if text not in self._found}
        if keys and not self._is_down:
            with suppress(StoreDown):  # The model can do it again.
                for key, item in (await self._cache.get(list(keys))).items():
                    self._found[keys.pop(key)] = [Span(*each) for each in jsonio.loads(item)]
            if keys and (found := await self._ask(list(keys.values()))):
                self._found.update(zip(keys.values(), found, strict=True))
                listed = (jsonio.dumps(list(map(list, spans))) for spans in found)
                await self._cache.put(dict(zip(keys, listed, strict=True)))
        return None if self._is_down else self._found

    async def scanner_for(self, reply: Reply, patterns: Scanner) -> Scanner:
        """A scanner that knows the reply's names. It waits for the whole reply, as the model needs whole sentences."""
        pieces: dict[Channel, list[str]] = defaultdict(list)
        for event in await reply.events():
            if type(event) is Text:
                pieces[event.channel].append(event.text)
        texts = [reading_of("".join(own), is_json=each.kind == "arguments").plain for each, own in pieces.items()]
        found = zip(texts, await self._ask(texts) or (), strict=False)
        names = {text[start:end]: entity for text, spans in found for start, end, entity in spans}
        return _WithNames(patterns, names) if names else patterns

    async def _ask(self, texts: Sequence[str]) -> list[list[Span]] | None:
        try:
            with self._request.record.helper_call(self._stage):
                return await self._finder.find(texts, self._request.session.scope)
        except Unavailable as error:
            self._failed(error)
            self._is_down = True
            return None


class _WithNames(Scanner):
    """A scanner that also finds the names of one complete reply. It settles nothing before the end."""

    def __init__(self, patterns: Scanner, names: Mapping[str, str]) -> None:
        self._patterns = patterns
        self._names = KnownValues(names)
        self.keeping_tokens_whole = self
        self.skips_colours, self.lookback = patterns.skips_colours, patterns.lookback

    def scan(self, text: str, start: int = 0, *, final: bool = True) -> Scan:
        if not final:
            return Scan((), start)
        names = (span for span in self._names.find(text) if span.start >= start)
        return Scan(without_overlaps([*self._patterns.scan(text, start).spans, *names]), len(text))
