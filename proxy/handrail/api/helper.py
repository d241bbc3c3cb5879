"""A stage's own calls to a model. They are masked, timed and counted, and pass no stage but the meters and `retry`."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import TypeVar

from handrail.api.call import Call, Turn
from handrail.api.masking import TextEdit, mask_outbound
from handrail.api.reply import Reply
from handrail.dialects.base import Dialect
from handrail.dialects.parts import mapping, sequence
from handrail.dialects.registry import CHAT, EMBEDDINGS, MODERATIONS
from handrail.dialects.transcript import Transcript
from handrail.dialects.view import View
from handrail.errors import Unavailable, UpstreamError
from handrail.jsonio import Json
from handrail.telemetry import log
from handrail.upstream.routing import Target

T = TypeVar("T")


class HelperFailed(Unavailable):
    def __init__(self, problem: str, *, overflowed: bool = False) -> None:
        super().__init__(f"its helper model {problem}")
        self.overflowed = overflowed


@dataclass(frozen=True)
class Helper:
    call: Call
    stage: str
    model: str | None  # Default: the call's.
    timeout: float

    @property
    def target(self) -> Target:
        return self._addressee.target

    async def mask_outbound(self, write: Callable[[TextEdit], T]) -> tuple[T, TextEdit]:
        """Masks texts, also for a trusted helper: values go back after any cut, so none is sent on in half."""
        return await mask_outbound(self.call, write, trusted=False, for_model=True)

    def as_sent(self, text: str, restore: TextEdit) -> str:
        return restore(text) if self.target.upstream.trusted else text

    async def ask(self, write: Callable[[TextEdit], tuple[str, str]]) -> str:
        """The model's answer. `write` gives the system prompt and the question, which are sent as Chat."""
        texts, restore = await self.mask_outbound(write)
        messages = [
            {"role": role, "content": self.as_sent(text, restore)}
            for role, text in zip(("system", "user"), texts, strict=True)
            if text
        ]
        with self.call.request.record.helper_call(self.stage):
            transcript = Transcript()
            for finish in transcript.add(await (await self._send(CHAT, {"messages": messages})).read()):
                whole: Json = finish.frame.data if finish.frame else {}
                self._check_ending(reduce(getitem, finish.path, whole))
            answer = transcript.message(0).text.strip()
            if answer.startswith("<think>"):  # Some servers leave the reasoning in the text.
                answer = answer.partition("</think>")[2].strip()
            if not answer:
                raise HelperFailed("gave no text")
        return restore(answer)

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        """A vector for each text. Pass the texts through `mask_outbound` and `as_sent` first."""
        with self.call.request.record.helper_call(self.stage):
            listed = enumerate(await self._list_for(EMBEDDINGS, texts, "data"))
            by_index = {str(each.get("index", at)): sequence(each.get("embedding")) for at, each in listed}
            vectors = [by_index.get(str(at), []) for at in range(len(texts))]
            numbers = all(isinstance(each, int | float) and abs(each) < 1e30 for vector in vectors for each in vector)
            if not (numbers and vectors[0] and len(set(map(len, vectors))) == 1):
                raise HelperFailed("did not give one vector for each text")
        return vectors

    async def moderate(self, texts: Sequence[str]) -> list[dict[str, Json]]:
        """A moderation endpoint's result for each text. Mask them first, unless its upstream is trusted."""
        with self.call.request.record.helper_call(self.stage):
            results = await self._list_for(MODERATIONS, texts, "results")
            if len(results) != len(texts):
                raise HelperFailed("did not give one result for each text")
        return results

    def gave_up(self, error: HelperFailed) -> None:
        """Counts and logs a failure after which the stage goes on without its helper."""
        record = self.call.request.record
        record.decide(self.stage, "helper_failed", "enforce")
        record.failures.append((self.stage, error))
        log.warning("helper_failed", request_id=record.id, stage=self.stage, cause=str(error))

    def _check_ending(self, reason: Json) -> None:
        """Raises if the answer was cut off, unless by a limit that the operator set."""
        has_limit = not self.target.set.keys().isdisjoint(("max_tokens", "max_completion_tokens"))
        if reason == "content_filter" or (reason == "length" and not has_limit):
            raise HelperFailed(f"was cut off ({reason})", overflowed=reason == "length")

    @property
    def _addressee(self) -> Call:
        return self.call.with_model(self.model) if self.model else self.call

    async def _list_for(self, dialect: Dialect, texts: Sequence[str], field: str) -> list[dict[str, Json]]:
        """Sends the texts, and gives the objects that the reply lists under `field`."""
        frame = (await (await self._send(dialect, {"input": list(texts)})).read())[-1].frame
        return list(map(mapping, sequence(frame and frame.data.get(field))))

    async def _send(self, dialect: Dialect, body: dict[str, Json]) -> Reply:
        call = self._addressee.as_if_asked()
        headers = {name: value for name, value in call.request.headers.items() if name != "accept"}
        try:
            async with AsyncExitStack() as resources, asyncio.timeout(self.timeout):
                request = call.request._replace(path=dialect.path, headers=headers, stream=False, cleanup=resources)
                own = Call(request, Turn(is_helper=True), View(dialect, body), None, call.model, call.target, call.home)
                return await request.services.send_helper_call(own.addressed())
        except TimeoutError:
            raise HelperFailed(f"took over {self.timeout:g} s") from None
        except UpstreamError as error:
            raise HelperFailed(error.problem, overflowed=error.kind == "context_overflow") from None


@contextmanager
def asking(service: str, call: Call, stage: str) -> Iterator[None]:
    """Times and counts a call to an operator's service. Its failure is the stage's, so no fallback takes it up."""
    with call.request.record.helper_call(stage):
        try:
            yield
        except UpstreamError as error:
            raise Unavailable(f"its {service} {error.problem}") from None
