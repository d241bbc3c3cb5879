"""Has a provider hide tools from its model, behind a search that the provider runs."""

from collections.abc import Collection

from handrail.dialects.parts import mapping, string
from handrail.dialects.view import View
from handrail.jsonio import Json, Path

_SEARCH_TOOLS = {
    "messages": {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"},
    "responses": {"type": "tool_search"},
}


def deferring(view: View, names: Collection[str]) -> dict[Path, Json]:
    """The edits that defer these tools of a Messages or Responses request, and add the search unless it has one."""
    assert view.dialect.tools
    tools = list(view.body["tools"])
    for at, name, _ in view.dialect.tools.optional_tools(view.body):
        if name in names:  # Anthropic refuses a cache mark on a deferred tool.
            tools[at] = {key: tools[at][key] for key in tools[at] if key != "cache_control"} | {"defer_loading": True}
    has_search = any(string(mapping(tool).get("type")).startswith("tool_search") for tool in tools)
    return {("tools",): tools if has_search else [*tools, _SEARCH_TOOLS[view.dialect.route]]}
