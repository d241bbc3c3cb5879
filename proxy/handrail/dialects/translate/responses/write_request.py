"""Writes a Responses request. The upstream is to store nothing, as the client sends the whole history each time."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from handrail.dialects.translate import openai
from handrail.dialects.translate.request import (
    Block,
    Call,
    Media,
    Reasoning,
    Request,
    Text,
    Turn,
    Untranslatable,
    filled,
)
from handrail.jsonio import Json


def write(request: Request) -> dict[str, Json]:
    if request.stop:
        raise Untranslatable(f"'{request.stop_field}', which an alias can remove with 'drop'")
    turns, instructions = request.turns, ""
    if len(turns) > 1 and turns[0].role == "system" and not any(type(each) is Media for each in turns[0].blocks):
        turns, instructions = turns[1:], openai.text_in(turns[0].blocks, "\n\n")
    tools = [
        {"type": "function", **openai.write_function(tool), "strict": openai.is_strict(tool)}
        for tool in request.tools.values()
    ]
    forced = request.forced_tool and {"type": "function", "name": request.forced_tool}
    form: Json = request.format and {"type": "json_object"}
    if request.format and request.format.schema is not None:
        form = {"type": "json_schema", **openai.write_schema(request.format)}
    fields = {
        **openai.write_settings(request),
        "instructions": instructions,
        "input": [item for turn in turns for item in _items(turn)],
        "tools": tools,
        "tool_choice": (forced or request.tool_choice) if tools else None,
        "max_output_tokens": request.max_tokens,
        "text": form and {"format": form},
        "reasoning": filled({"effort": request.effort, "summary": "auto" if request.shows_reasoning else None}),
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }
    return filled(fields)


def _items(turn: Turn) -> Iterator[Json]:
    for is_content, group in groupby(turn.blocks, lambda block: isinstance(block, Text | Media)):
        blocks = list(group)
        if is_content and (content := _content(blocks, "" if turn.role == "assistant" else "\n")):
            yield {"type": "message", "role": turn.role, "content": content}
        for block in blocks:
            if type(block) is Call:
                yield {"type": "function_call", "call_id": block.id, "name": block.name, "arguments": block.arguments}
            elif type(block) is Reasoning and block.state and block.state.get("type") == "reasoning":
                yield block.state
    for result in turn.results:
        output = _content(openai.result_content(result), "\n")
        yield {"type": "function_call_output", "call_id": result.id, "output": output}


def _content(blocks: Sequence[Block], separator: str) -> Json:
    if not any(type(block) is Media for block in blocks):
        return openai.text_in(blocks, separator)
    return [_part(block) for block in blocks if isinstance(block, Text | Media)]


def _part(block: Text | Media) -> Json:
    if isinstance(block, Text):
        return {"type": "input_text", "text": block.text}
    if block.kind == "image":
        return {"type": "input_image", "image_url": block.url, "detail": block.detail or "auto"}
    if block.url.startswith(("http://", "https://")):
        return {"type": "input_file", "file_url": block.url}
    return {"type": "input_file", "filename": block.name or "document.pdf", "file_data": block.url}
