"""Where a request has JSON Schemas that the provider holds the model to."""

from collections.abc import Iterator
from functools import partial, reduce
from operator import getitem, is_

from handrail.dialects.blocks import find_blocks
from handrail.dialects.parts import mapping
from handrail.dialects.tools import Tools
from handrail.jsonio import Json, Path

_OF_REPLY = (
    ("response_format", "json_schema", "schema"),
    ("text", "format", "schema"),
    ("output_config", "format", "schema"),
    ("output_format", "schema"),
)


def strict_schemas(body: Json, tools: Tools | None, *, by_default: bool) -> Iterator[tuple[Path, Json]]:
    """The reply's schema, and those of strict tools. `by_default` is for a tool that does not say if it is strict."""
    for path in _OF_REPLY:
        if path[0] in body and (schema := reduce(lambda holder, key: mapping(holder).get(key), path, body)):
            yield path, schema
    for entry, tool in tools.definitions(body) if tools and (by_default or body.get("tools")) else ():
        definition = mapping(tool.get("function") or tool)
        key = "input_schema" if "input_schema" in definition else "parameters"
        if definition.get(key) and (by_default if definition.get("strict") is None else definition["strict"]):
            for holder, _ in find_blocks(reduce(getitem, entry, body), entry, partial(is_, definition)):
                yield (*holder, key), definition[key]
