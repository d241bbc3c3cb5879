"""What a request says, whatever its dialect. Everything is worked out on first use."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from propcache import cached_property  # The standard library's takes a lock.

from handrail.conversation_cache import NO_CACHE, ConversationCache
from handrail.dialects import tokens
from handrail.dialects.base import Dialect
from handrail.dialects.blocks import text_of
from handrail.dialects.output_limits import OUTPUT_LIMITS
from handrail.dialects.parts import Message, Origin, Part, mapping, sequence, string
from handrail.dialects.schemas import strict_schemas
from handrail.dialects.tools import WireCall
from handrail.errors import Unavailable
from handrail.fingerprint import size_and_fingerprint
from handrail.jsonio import Json, Path

# Claude Code's user id also holds its session's, in either of two forms.
_CLAUDE_CODE_DEVICE = re.compile(r'(?:user_(?=[^_]+_account_[^_]*_session_)|\{[^{}]*?"device_id"\s*:\s*")([^_"]+)')
_MODEL_LISTS = ("fallbacks", "models", "context_window_fallbacks", "content_policy_fallbacks")


class View:
    def __init__(
        self,
        dialect: Dialect,
        body: dict[str, Json],
        unedited: "View | None" = None,
        user_text: str | None = None,
        cache: ConversationCache = NO_CACHE,
    ) -> None:
        self.dialect = dialect
        self.body = body
        self.cache = cache
        self.unedited = unedited  # As it was before a stage first changed its messages.
        self.uncleared: View | None = None  # As it was before old results were cleared, if that was the last change.
        self._user_text = user_text

    def with_body(self, body: dict[str, Json]) -> "View":
        view = View(self.dialect, body, self.unedited, self._user_text, self.cache)
        view.uncleared = self.uncleared
        return view

    def written(self) -> bytes:
        """The body as JSON."""
        return self.cache.dumps(self.body, self.dialect.input_field)

    def with_messages(self, messages: Sequence[Message], *, synthetic: bool = False) -> "View":
        """A view with these messages. With `synthetic`, the new ones are ours, so `user_text` stays as it was."""
        if len(messages) == len(self.messages) and all(a is b for a, b in zip(messages, self.messages, strict=True)):
            return self
        pieces = self.pieces[: self._system_count] + [self._piece_of(message) for message in messages]
        return self.with_pieces(pieces, synthetic=synthetic)

    def with_pieces(self, pieces: Sequence[Part], *, synthetic: bool = False) -> "View":
        history = self.dialect.history
        body = {**self.body, history.field: history.joined(pieces)}
        return View(self.dialect, body, self.unedited or self, self.user_text if synthetic else None, self.cache)

    def _piece_of(self, message: Message) -> Part:
        history = self.dialect.history
        if message.origin:
            piece, text = message.origin
            return piece if text == message.text else piece._replace(value=history.reworded(piece, message.text))
        if message.role not in ("system", "user", "assistant") or message.tool_calls:
            raise Unavailable("a new message must be the user's, the assistant's or the system's, with only a text")
        return Part((), message.role, history.new(message.role, message.text))

    @cached_property
    def pieces(self) -> list[Part]:
        """The history as one part for each message: those of the system prompt, then one for each of `messages`."""
        history = self.dialect.history
        return history.pieces([part for part in self.parts if part.path[0] == history.field])

    @cached_property
    def _system_count(self) -> int:
        """How many pieces are the system prompt."""
        return next((at for at, piece in enumerate(self.pieces) if piece.role != "system"), len(self.pieces))

    @cached_property
    def messages(self) -> tuple[Message, ...]:
        read = ((piece, self.message(piece)) for piece in self.pieces[self._system_count :])
        return tuple(replace(message, origin=Origin(piece, message.text)) for piece, message in read)

    @cached_property
    def system(self) -> str:
        field = text_of(self.body.get(self.dialect.history.system_field), "\n")
        texts = (field, *(self.message(piece).text for piece in self.pieces[: self._system_count]))
        return "\n\n".join(filter(None, texts))

    @cached_property
    def parts(self) -> list[Part]:
        return self.dialect.parts(self.body)

    @cached_property
    def fingerprints(self) -> Sequence[tuple[int, bytes]]:
        """The size and the fingerprint of each part's value."""
        # A request may need them before and after an edit, and one list must not evict the other.
        name = "edited fingerprints" if self.unedited else "fingerprints"
        return self.cache.map(name, size_and_fingerprint, [part.value for part in self.parts])

    @cached_property
    def turns(self) -> list[Part]:
        return self.dialect.turns(self.parts)

    @cached_property
    def answered(self) -> int:
        """How many of `turns` there are up to and including the last assistant message."""
        turns = self.turns
        count = len(turns)
        while count and turns[count - 1].role != "assistant":
            count -= 1
        return count

    @cached_property
    def continues_run(self) -> bool:
        return any(part.role == "tool" for part in self.turns[self.answered :])

    @cached_property
    def newest(self) -> list[Part]:
        """The parts that this request adds. Earlier unanswered messages are left out: we may have refused them."""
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
        edits: dict[Path, Json] = {}
        for part in parts:
            edits |= self.dialect.media(part, note)
            # Other providers and frameworks have blocks of their own for files.
            files = () if part.role == "assistant" else self.dialect.attachments(part)
            for path in (part.path + each.block for each in files if each.block):
                if not any(path[:end] in edits for end in range(len(path) + 1)):
                    edits[path] = {"type": self.dialect.text_type, "text": note}
        return edits

    def tool_results(self, *, whole_run: bool = False) -> Iterator[tuple[str, WireCall | None, Json]]:
        """The id, call and content of each result that this request adds. The call may be at the provider."""
        tools, turns = self.dialect.tools, self.turns
        if tools is None or not self.continues_run:
            return
        start = max(0, self.answered - 1)
        while whole_run and start and not (turns[start].role == "user" and turns[start - 1].role != "tool"):
            start -= 1
        unanswered: dict[str, list[WireCall]] = defaultdict(list)  # Ids can repeat. The first call is last.
        for part in turns[start:]:
            if part.role == "assistant":
                unanswered.clear()
                for call in reversed(tools.calls_in(sequence(part.value) or [part.value])):
                    unanswered[call.id].append(call)
            for id, content in tools.results_in(part.value) if part.role == "tool" else ():
                yield id, unanswered[id].pop() if unanswered[id] else None, content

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
    def optional_tools(self) -> list[tuple[str, str]]:
        """The name and description of each tool that the request can do without."""
        return [tool[1:] for tool in self.dialect.tools.optional_tools(self.body)] if self.dialect.tools else []

    def definition(self, name: str) -> Json:
        """How the request declares this tool, if it does."""
        return self.dialect.tools.definition(self.body, name) if self.dialect.tools else None

    @property
    def function_definitions(self) -> dict[str, dict[str, Json]]:
        """How the request declares each of its `tools`, by name."""
        declared = (mapping(mapping(tool).get("function") or tool) for tool in sequence(self.body.get("tools")))
        return {string(each.get("name")): each for each in declared}

    def strict_schemas(self) -> dict[Path, Json]:
        """The JSON Schemas that the provider holds the model to: the reply's, and those of strict tools."""
        return dict(strict_schemas(self.body, self.dialect.tools, by_default=self.dialect.route == "responses"))

    @property
    def other_models(self) -> dict[Path, str]:
        """The models that the request names besides its own: for the provider to fall back to, or to run a tool."""
        holders: dict[Path, Json] = {("moderation",): mapping(self.body.get("moderation"))}
        for name in _MODEL_LISTS:
            holders[name,] = self.body.get(name)
            holders.update(((name, at), each) for at, each in enumerate(sequence(self.body.get(name))))
        if tools := self.dialect.tools:
            hosted = ((path, tool) for path, tool in tools.definitions(self.body) if tools.hosted_names(tool))
            for path, tool in hosted:
                is_added = path[0] == "messages"  # The path is that of the block which adds the tool.
                holders[(*path, "tool", "definition") if is_added else path] = tool
        return {path: name for where, holder in holders.items() for path, name in _models_in(holder, where)}

    @property
    def needs_tools(self) -> bool:
        """Whether a provider would refuse the request if it declared none."""
        return bool(self.dialect.tools and (self.dialect.tools.must_call(self.body) or self.tools_used))

    @property
    def opens_conversation(self) -> bool:
        return not (self.answered or self.dialect.needs_providers_history(self.body))

    @property
    def choices(self) -> int:
        """How many replies the request asks for."""
        return self.dialect.max_output_tokens(self.body | dict.fromkeys(OUTPUT_LIMITS, 1)) or 1

    @property
    def user(self) -> str:
        body = self.body
        named = (body.get("user"), body.get("safety_identifier"), mapping(body.get("metadata")).get("user_id"))
        user = next(filter(None, map(string, named)), "")
        return device[1] if (device := _CLAUDE_CODE_DEVICE.match(user)) else user

    @property
    def user_text(self) -> str:
        if self._user_text is not None:
            return self._user_text
        asked = [part for part in self.turns if part.role == "user"]
        # On a route without a history, every item of a batch counts as the user's latest text.
        return "\n".join(self.message(part).text for part in (asked[-1:] if self.dialect.has_history else asked))

    @cached_property
    def tokens(self) -> int:
        texts = (slot.text for part in self.parts for slot in self.dialect.slots(part))
        messages = sum(part.role != "other" for part in self.parts) if self.dialect.has_history else 0
        given = sequence(self.body.get(self.dialect.input_field)) if self.unreadable else []
        ids = sum(len(each) if isinstance(each, list) else isinstance(each, int) for each in given)
        return tokens.estimate(" ".join(texts)) + tokens.PER_MESSAGE * messages + ids


def _models_in(holder: Json, path: Path) -> Iterator[tuple[Path, str]]:
    if isinstance(holder, str):
        yield path, holder
    elif "model" in (fields := mapping(holder)):
        yield (*path, "model"), string(fields["model"])
    elif "type" not in fields and path[0] in _MODEL_LISTS:  # LiteLLM's {"a model": ["its fallbacks"]}.
        for key, names in fields.items():
            yield from (((*path, key, at), string(name)) for at, name in enumerate(sequence(names)))
