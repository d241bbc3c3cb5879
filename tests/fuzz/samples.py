"""Valid requests and replies, with a value planted wherever text sits."""

import json

from handrail.dialects import sse
from handrail.testing import Say, Seen, assistant, result, system, user
from handrail.testing.conversations import PATHS, body_in, tool_call, tools_in

TERM, ADDRESS = "falcon", "ann@x.org"
TEXT = f"a {TERM}, {ADDRESS} fal"
ARGUMENTS = json.dumps({"to": ADDRESS, "note": f"x\n{TERM}"})
COMPLETIONS = "/v1/completions"

_MARK = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
_PICTURE = "data:image/png;base64,AAAA"
_THINKING = {"type": "thinking", "thinking": TEXT, "signature": "c2lnbmVkIGJ5IHRoZW0="}
_LOGPROBS = [{"token": TEXT, "top_logprobs": [{"token": TERM}]}]
_TALK = [system(TEXT), user(TEXT), assistant(TEXT, tool_call("c1", "f", ARGUMENTS)), result("c1", TEXT), user(TEXT)]

_MORE_HISTORY = {
    "chat": [
        user([{"type": "text", "text": TEXT, **_MARK}, {"type": "image_url", "image_url": {"url": _PICTURE}}]),
        {**user([{"type": "file", "file": {"file_data": "data:application/pdf;base64,AA"}}]), "name": "bo"},
        {**assistant(TEXT), "thinking_blocks": [_THINKING], "refusal": TEXT, "reasoning_content": TEXT},
    ],
    "messages": [
        assistant([_THINKING, {"type": "compaction", "content": TEXT}, {"type": "server_tool_use", "name": "s"}]),
        user([{"type": "image", "source": {"type": "base64", "data": "AAAA"}, **_MARK}]),
        user([{"type": "tool_result", "content": [{"type": "document", "source": {"type": "text", "data": TEXT}}]}]),
    ],
    "responses": [
        user([{"type": "input_text", "text": TEXT}, {"type": "input_image", "image_url": _PICTURE}]),
        {"type": "reasoning", "id": "rs_hr1" + "0" * 16, "summary": [], "encrypted_content": "AAAA"},
        {"type": "shell_call", "call_id": "c2", "action": {"commands": [TEXT]}},
        {"type": "shell_call_output", "call_id": "c2", "output": [{"stdout": TEXT}]},
        {"type": "compaction", "encrypted_content": "AAAA"},
    ],
}
_SETTINGS = {
    "chat": {
        "max_tokens": 9,
        "n": 1,
        "temperature": 1.5,
        "stop": "x",
        "user": "u",
        "reasoning_effort": "low",
        "stream": True,
        "stream_options": {"include_usage": True},
        "tool_choice": {"function": {"name": "f"}},
        "response_format": {"type": "json_schema", "json_schema": {"schema": {"type": "object"}}},
    },
    "messages": {"mcp_servers": [{"type": "url", "name": "s"}], "tool_choice": {"type": "any"}, **_MARK},
    "responses": {
        "instructions": TEXT,
        "previous_response_id": "resp_1",
        "conversation": {"id": "c"},
        "store": False,
        "tool_choice": {"type": "allowed_tools", "tools": [{"type": "web_search"}, {"type": "function", "name": "f"}]},
    },
}


def _requests(api):
    plain = {"model": "m", **body_in(api, _TALK), "tools": tools_in(api, {"f": TEXT, "g": TEXT})}
    field = "input" if api == "responses" else "messages"
    hosted = [] if api == "chat" else [{"type": "web_search"}, {"type": "mcp", "server_label": "s", "headers": {}}]
    short = {"model": "m", field: plain[field][-1:], "tools": plain["tools"] + hosted, **_SETTINGS[api]}
    return [plain, short, {"model": "m", field: _MORE_HISTORY[api]}]


REQUESTS = {path: _requests(api) for api, path in PATHS.items()}
REQUESTS["/v1/responses"].append({"input": TEXT})
REQUESTS[PATHS["chat"]].append(
    {"messages": [{"role": "assistant", "function_call": {"name": "f", "arguments": ARGUMENTS}}], "functions": [{}]}
)
REQUESTS[COMPLETIONS] = [{"prompt": TEXT, "max_tokens": 9, "best_of": 2}, {"prompt": [TEXT, TEXT], "suffix": TEXT}]
REQUESTS["/v1/embeddings"] = [{"input": [TEXT]}, {"input": [[1, 2]]}]

_PIECES = [TEXT[:5], TEXT[5:14], TEXT[14:]]
_CALLS = [("c1", "f", [ARGUMENTS[:12], ARGUMENTS[12:]]), ("c2", "g", ["{}"])]
_SAID = [Say(_PIECES), Say(None, _CALLS), Say(_PIECES, _CALLS[:1], _PIECES), Say(["ok"], (), _PIECES, "c2ln")]


def _rendered(say, path, **body):
    steps = say.render(Seen("POST", path, {}, json.dumps(body).encode())).steps
    payloads = map(sse.data_of, steps) if body["stream"] else steps
    values = ["[DONE]" if payload == b"[DONE]" else json.loads(payload) for payload in payloads]
    for value in values if path == PATHS["responses"] else ():
        response = value.get("response", value)
        response |= {"id": "resp_1"} if "id" in response else {}  # It is random, and a seed must repeat.
    return values if body["stream"] else values[0]


def _replies(stream):
    replies = {path: [_rendered(say, path, stream=stream) for say in _SAID] for path in (*PATHS.values(), COMPLETIONS)}
    replies[PATHS["chat"]].append(_rendered(_SAID[0], PATHS["chat"], stream=stream, n=2))
    return replies


WHOLES, STREAMS = _replies(stream=False), _replies(stream=True)

# What the renderers never write. Mutation grafts these on.
REPLY_EXTRAS = [
    {"usage": {"prompt_tokens": 1, "prompt_tokens_details": {"cached_tokens": 1}}, "error": {"code": 429}},
    {"logprobs": {"content": _LOGPROBS}, "token_ids": [1], "prompt_token_ids": [1], "refusal": TEXT},
    {"function_call": {"name": "f", "arguments": ARGUMENTS}, "custom": {"name": "f", "input": TEXT}},
    {"audio": {"data": "AAAA", "transcript": TEXT}, "thinking_blocks": [_THINKING], "logprobs": _LOGPROBS},
    {"content": [{"type": "text", "text": TEXT}], "citation": {"cited_text": TEXT}, "annotations": [{"title": TEXT}]},
    *({"type": kind} for kind in ("shell_call", "custom_tool_call", "compaction", "server_tool_use", "error")),
]
