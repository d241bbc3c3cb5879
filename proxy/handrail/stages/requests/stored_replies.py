"""A model's replies, kept whole and given again in whichever form a client asks for."""

import re
from collections.abc import Awaitable, Callable

from handrail import jsonio
from handrail.api import Batch, Call, Reply, ReplyCaching, is_last

MAX_BYTES = 4 << 20
_MAX_STREAM_BYTES = 64 << 20

_STREAM_FIELDS = ("stream", "stream_options")
_ORDERED = ("tools", "response_format", "text", "output_config")  # A model writes a schema's keys in their order.
_HEADERS = ("anthropic-version", "anthropic-beta", "openai-beta")
_ID = re.compile(rb'"(?:id|call_id|tool_call_id|tool_use_id)": "([^"\\]{6,})"')


class StoredReplies:
    def __init__(self, call: Call, repeats: ReplyCaching) -> None:
        self._call = call
        self._repeats = repeats

    @classmethod
    def of(cls, call: Call) -> "StoredReplies | None":
        """The call's stored replies, or None if it cannot be cached, as when the provider runs a tool for it."""
        dialect, body = call.view.dialect, call.view.body
        if not (dialect.repeats and dialect.repeats.allows(body)) or (dialect.tools and dialect.tools.hosted(body)):
            return None
        return cls(call, dialect.repeats)

    def identity(self) -> list[bytes | str]:
        """All that can change the reply. Calls are numbered, as a repeated run gets other ids for them."""
        call = self._call
        calls = dict.fromkeys(jsonio.utf8(use.id) for message in call.messages for use in message.tool_calls)
        numbers = {id: b"#%d" % number for number, id in enumerate(calls)}
        body = jsonio.canonical({key: value for key, value in call.view.body.items() if key not in _STREAM_FIELDS})
        body = _ID.sub(lambda match: numbers.get(match[1], match[0]), body) if numbers else body
        body += jsonio.dumps([call.view.body.get(key) for key in _ORDERED])
        upstream, headers = call.target.upstream, [call.request.headers.get(name, "") for name in _HEADERS]
        return [upstream.name, upstream.url, call.view.dialect.path, *headers, body]

    def replayed(self, stored: bytes) -> Reply:
        call = self._call
        whole = self._repeats.with_new_ids(jsonio.loads(stored))
        tools = call.view.dialect.tools
        if tools and tools.calls_of(whole):  # An agent can loop on stored replies too, so limits must count these.
            call.begin_attempt()
        headers = {"content-type": "application/json", "x-handrail-action": "hit"}
        headers["x-handrail-upstream"] = call.target.upstream.name
        return call.reply_of(whole, headers)

    def recorded(self, reply: Reply, keep: Callable[[bytes | None], Awaitable[None]]) -> Reply:
        """Gives `keep` the whole reply before the client sees it end, or None once it is known to be unfit."""
        assembler = self._repeats.assembler() if self._call.request.stream else None
        size = 0

        async def read() -> Batch:
            nonlocal size
            if size > _MAX_STREAM_BYTES:
                return await reply.read()
            try:
                batch = await reply.read()
            except Exception:
                await keep(None)
                raise
            frames = [frame for frame in dict.fromkeys(event.frame for event in batch) if frame and frame.data]
            size += sum(len(frame.raw) for frame in frames)
            if assembler:
                for frame in frames:
                    assembler.feed(frame.data)
            if is_last(batch):
                whole, plain = assembler.end_turn() if assembler else (frames[0].data if frames else {}, bool(frames))
                data = jsonio.dumps(whole)
                await keep(data if plain and len(data) <= MAX_BYTES and self._repeats.is_complete(whole) else None)
            elif size > _MAX_STREAM_BYTES:
                await keep(None)
            return batch

        return reply.read_by(read)
