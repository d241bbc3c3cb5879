import asyncio
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from handrail.api import (
    Call,
    Duration,
    Globs,
    Helper,
    HelperFailed,
    ModelHandler,
    ModelName,
    NonEmptyText,
    OfferedTool,
    Reply,
    Result,
    ToolCall,
    Toolset,
    ToolSpec,
    deferring,
    mapping,
    named_by,
    skipped,
)
from handrail.stages.toolsets.tool_ranking import by_meaning, by_words

_MAX_QUERY = 1000
_MAX_FOUND = 1000
_PARAMETERS = {
    "type": "object",
    "properties": {"query": {"type": "string", "description": "What the tool should do, or its name."}},
    "required": ["query"],
}


class ToolSearch(Toolset, use="tool_search", needs_history=True):
    """Hides tools until the model finds them with `tool_search`, so that a large set costs few tokens."""

    acts = False

    tools: Globs = ["*"]
    """Globs of the tools to hide: the client's, and those that Handrail runs."""
    always_include: list[NonEmptyText] = []
    """Globs of the tools that are never hidden."""
    max_results: int = Field(5, ge=1, le=100)
    """The most that one search finds."""
    model: ModelName | None = None
    """An embeddings model, to search by meaning. Default: by words."""
    threshold: float = Field(0, ge=0, allow_inf_nan=False)
    """A tool is found only if it scores more than this: with `model`, its cosine similarity."""
    timeout: Duration = 15
    """For each call to `model`."""
    at_provider: bool = False
    """Leave the search to an upstream that takes the request as Responses or Messages."""
    tool_name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")] = "tool_search"
    """The search tool's name."""
    description: NonEmptyText = "Finds more tools, which you can then call. Search before you say that you lack one."
    """The search tool's description."""

    async def offers(self, call: Call) -> Sequence[OfferedTool]:
        return [OfferedTool(self.name, "handrail", ToolSpec(self.tool_name, self.description, _PARAMETERS))]

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        search = {name for name, offer in call.turn.own_tools.items() if offer.stage == self.name}
        if not search:
            return await proceed(call)
        hidden = self._searchable(call).keys() & call.tools
        if not hidden:
            return await proceed(call.with_tools(call.tools - search))
        self.decide(call, "hide")
        if self.at_provider and call.upstream_dialect == call.route != "chat":
            call = call.with_tools(call.tools - search)
            return await proceed(call.edited(deferring(call.view, hidden)))
        shown = {*await self._found(call), *call.view.tools_used}
        return await proceed(call.with_tools(call.tools - (hidden - shown)))

    async def run(self, tool: ToolCall, offer: OfferedTool) -> Result:
        query, call = tool.args.get("query"), tool.call
        if not isinstance(query, str) or not query.strip() or len(query) > _MAX_QUERY:
            return skipped(f"Its 'query' must be a text of at most {_MAX_QUERY} characters.")
        searchable = self._searchable(call)
        scores = await self._scores(call, query, [_text_of(spec) for spec in searchable.values()])
        scored = zip(searchable, scores, strict=True)
        ranked = sorted((name != query.strip(), -score, name) for name, score in scored)
        found = [name for is_other, cost, name in ranked if not is_other or -cost > self.threshold][: self.max_results]
        if not found:
            return Result("No tool fits. Try other words.", ran=True)
        notes = await call.request.session.notes()
        notes.set(self._note_name(call), list(dict.fromkeys([*await self._found(call), *found]))[-_MAX_FOUND:])
        return Result(f"You can now call: {', '.join(found)}. If none of them fits, search again.", ran=True)

    def _searchable(self, call: Call) -> dict[str, ToolSpec]:
        """The tools that can be hidden, by the names that the model is given."""
        own, specs = call.turn.own_tools, {}
        definitions = call.view.function_definitions
        for name, about in call.view.optional_tools:
            definition = definitions.get(name, {})
            specs[name] = ToolSpec(name, about, mapping(definition.get("parameters") or definition.get("input_schema")))
        specs |= {name: offer.spec._replace(name=name) for name, offer in own.items()}

        def is_hidden(name: str) -> bool:
            offer = own.get(name)
            names = [name, f"{offer.owner}__{offer.spec.name}"] if offer else [name]
            is_search = offer is not None and offer.stage == self.name
            return not is_search and named_by(self.tools, names) and not named_by(self.always_include, names)

        return {name: spec for name, spec in specs.items() if is_hidden(name)}

    async def _scores(self, call: Call, query: str, texts: Sequence[str]) -> list[float]:
        if self.model and texts:
            helper = Helper(call, self.name, self.model, self.timeout)
            try:
                return await by_meaning(helper, query, texts)
            except HelperFailed as error:
                helper.gave_up(error)
        return await asyncio.to_thread(by_words, query, texts)

    async def _found(self, call: Call) -> list[str]:
        return list((await call.request.session.notes()).get(self._note_name(call)) or ())

    def _note_name(self, call: Call) -> str:
        return f"found tools:{self.name}:{call.request.session.agent}"


def _text_of(spec: ToolSpec) -> str:
    return " ".join([spec.name, spec.description, *mapping(spec.parameters.get("properties"))])
