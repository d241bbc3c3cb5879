"""The provider still accepts a masked request, and search still finds what was indexed."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from handrail.testing import Say, assistant, tool_use, user
from tests.support.clients import every_dialect

PII = {"use": "pii"}
ANN, BOB, TEL = "ann@example.org", "bob@example.org", 13600001234
ASK = f"Write to {ANN}, tel {TEL}."


@pytest.mark.parametrize("action", ["pseudonymize", "redact", "mask", "hash"])
def test_a_name_stays_a_valid_and_distinct_name(serve, upstream, stream, action):
    gateway = serve({**PII, "action": action})
    names = [str(TEL), "13700001234", f"a_{TEL}", f"{'x' * 50}-{TEL}", ANN, "plain"]
    history = [{**user("Hi."), "name": name} for name in names]
    gateway.ask(history, stream)
    gateway.ask([*history, assistant("Yes?"), history[0]], stream)
    first, second = ([each["name"] for each in seen.body["messages"] if "name" in each] for seen in upstream.seen)
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name) for name in first)
    assert (len(set(first)), first[-1], second) == (len(names), "plain", [*first, first[0]])
    assert "00001234" not in upstream.seen[1].text


def test_a_name_is_restored(serve, upstream, stream):
    upstream.says(lambda seen: f"Hello {seen.body['messages'][0]['name']}.")
    assert serve(PII).ask([{**user("Hi."), "name": str(TEL)}], stream).content == f"Hello {TEL}."


@pytest.mark.parametrize("query", ["token=", f"u={ANN}&X-Amz-Signature=", "sv=1&access_token="])
def test_a_signed_link_goes_whole_to_be_loaded_and_is_masked_in_text(serve, upstream, dialect, stream, query):
    link, unsigned = f"https://files.example/a.png?{query}{'k9Xw2Lq7' * 2}Zr4Tb8Nc", f"https://files.example/?u={ANN}"
    blocks = {
        "chat": lambda url: [{"type": "image_url", "image_url": {"url": url}}],
        "responses": lambda url: [{"type": "input_image", "image_url": url}, {"type": "input_file", "file_url": url}],
        "messages": lambda url: [
            {"type": kind, "source": {"type": "url", "url": url}} for kind in ("image", "document")
        ],
    }[dialect]
    serve(PII).ask([user(blocks(link)), user(blocks(unsigned)), user(link)], stream)
    signed, *others = upstream.seen[0].body["input" if dialect == "responses" else "messages"]
    assert signed["content"] == blocks(link)
    assert ANN not in json.dumps(others)
    assert link not in json.dumps(others)


def record(**fields):
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def declaring(dialect, place, schema, strict=True):
    if place == "reply":
        form = {"name": "r", "strict": True, "schema": schema}
        return {
            "chat": {"response_format": {"type": "json_schema", "json_schema": form}},
            "responses": {"text": {"format": {"type": "json_schema", **form}}},
            "messages": {"output_config": {"format": {"type": "json_schema", "schema": schema}}},
        }[dialect]
    tool = {"name": "f", "strict": strict, "input_schema" if dialect == "messages" else "parameters": schema}
    shapes = {"chat": {"type": "function", "function": tool}, "responses": {"type": "function", **tool}}
    return {"tools": [shapes.get(dialect, tool)]}


def schema_in(value):
    if isinstance(value, dict) and "properties" in value:
        return value
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return next(filter(None, map(schema_in, inner)), None)


def faults(schema, value):
    Draft202012Validator.check_schema(schema)
    checker = Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER)
    return [error.message for error in checker.iter_errors(value)]


def with_placeholders(value, seen):
    email, phone = (next(each for each in seen.placeholders if kind in each) for kind in ("EMAIL", "PHONE"))
    return re.sub(f'"?{TEL}"?', f'"{phone}"', json.dumps(value).replace(ANN, email))


FILLED = {
    "format": ({"type": "string", "format": "email", "description": "Whom."}, ANN),
    "pattern": ({"type": "string", "pattern": r"^\w+@example\.org$"}, ANN),
    "lookahead": ({"type": "string", "pattern": r"^(?!0)\d+$"}, str(TEL)),
    "length": ({"type": "string", "minLength": 11, "maxLength": 11}, str(TEL)),
    "integer": ({"type": "integer", "minimum": 1}, TEL),
    "masked_bound": ({"type": "integer", "maximum": TEL}, TEL),
    "nullable": ({"type": ["number", "null"]}, TEL),
    "ref": ({"$ref": "#/$defs/tel"}, TEL),
    "either": ({"anyOf": [{"type": "string", "format": "email"}, {"type": "null"}]}, ANN),
    "list": ({"type": "array", "items": record(tel={"type": "integer"})}, [{"tel": TEL}]),
    "enum": ({"type": "string", "format": "email", "enum": [ANN, BOB]}, ANN),
    "numbers": ({"type": "integer", "enum": [7, TEL]}, TEL),
    "const": ({"type": "integer", "const": TEL}, TEL),
    "named": ({"type": "string", "maxLength": 15, "pattern": r"^(ann@example\.org|eve\.lee@example\.org)$"}, ANN),
    "named_number": ({"type": "string", "pattern": f"^{TEL}$"}, str(TEL)),
}
KEPT = {
    "age": ({"type": "integer", "minimum": 0, "maximum": 150}, 30),
    "day": ({"type": "string", "format": "date"}, "2020-01-02"),
    "code": ({"type": "string", "pattern": "^[A-Z]{2}$"}, "DE"),
    "short": ({"type": "string", "maxLength": 5}, "hi"),
    "long": ({"type": "string", "maxLength": 500}, ANN),
}
SCHEMA = record(**{key: field for key, (field, _) in (FILLED | KEPT).items()}) | {"$defs": {"tel": {"type": "integer"}}}
WANTED = {key: value for key, (_, value) in (FILLED | KEPT).items()}


@pytest.mark.parametrize("place", ["tool", "reply"])
def test_the_model_can_fill_a_strict_schema(serve, upstream, dialect, stream, place):
    def reply(seen):
        written = with_placeholders(WANTED, seen)
        return Say(calls=[tool_use("f", written)]) if place == "tool" else written

    upstream.says(reply)
    answer = serve(PII).ask(ASK, stream, **declaring(dialect, place, SCHEMA))
    assert (answer.arguments if place == "tool" else json.loads(answer.content)) == WANTED
    seen = upstream.seen[0]
    sent = schema_in(seen.body)
    written = json.loads(with_placeholders(WANTED, seen))
    assert faults(sent, written) == faults(SCHEMA, WANTED) == []
    assert all(faults(sent, {**written, key: "E"}) for key in FILLED)
    assert all(sent["properties"][key] == field for key, (field, _) in KEPT.items())
    assert sent["properties"]["format"]["description"] == "Whom."
    assert not re.search(f"ann@|lee@|{TEL}", seen.text)


@every_dialect
def test_a_schema_changes_only_when_it_must(serve, upstream, dialect):
    gateway, schema = serve(PII), record(to=FILLED["format"][0], n={"type": "integer"}, code=KEPT["code"][0])
    assert gateway.post("Hi.", **declaring(dialect, "tool", schema)).request.content == upstream.seen[0].raw
    for text, strict in ((ASK, False), (ANN, True), (f"{ANN} {BOB}", True)):
        gateway.ask(text, **declaring(dialect, "tool", schema, strict))
    loose, one, two = (schema_in(seen.body) for seen in upstream.seen[1:])
    assert loose == schema != one == two


@pytest.mark.parametrize("place", ["namespace", "additional_tools"])
def test_a_tool_that_is_declared_elsewhere(serve, upstream, place):
    tools = declaring("responses", "tool", record(n={"type": "integer"}), None)["tools"]
    fields = {"input": [{"type": place, "role": "developer", "tools": tools}, user(ASK)]}
    if place == "namespace":
        fields = {"input": ASK, "tools": [{"type": place, "name": "crm", "tools": tools}]}
    upstream.says(lambda seen: Say(calls=[tool_use("f", with_placeholders({"n": TEL}, seen))]))
    assert json.loads(serve(PII).sdk.responses.create(model="m", **fields).output[0].arguments) == {"n": TEL}
    seen = upstream.seen[0]
    assert not faults(schema_in(seen.body), json.loads(with_placeholders({"n": TEL}, seen)))


def test_claude_gets_no_more_unions_than_it_takes(serve, upstream):
    schema = record(**{f"n{at}": {"type": "integer"} for at in range(20)}, to=FILLED["format"][0])
    serve(PII, main={"api": "anthropic"}).ask(ASK, **declaring("chat", "tool", schema))
    assert upstream.seen[0].text.count("anyOf") == 16
    assert "anyOf" in schema_in(upstream.seen[0].body)["properties"]["to"]


def test_an_odd_schema_is_passed_on(serve, upstream):
    gateway = serve(PII)
    words = st.sampled_from(["type", "enum", "const", "pattern", "items", "anyOf", "properties", "maximum", "format"])
    leaves = st.sampled_from([ANN, TEL, "string", "integer", "(", "\\", None, True, 0, 1.5])
    trees = st.recursive(
        leaves, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner), max_leaves=8
    )

    @settings(max_examples=60)
    @given(st.dictionaries(words, trees))
    def check(field):
        assert gateway.post(ASK, **declaring("chat", "tool", record(a=field))).status_code == 200
        assert ANN not in upstream.seen[-1].text

    check()


class Claude:
    """Signs each reply's thinking for the request before it, and notes blocks that come back after another."""

    def __init__(self):
        self.prefixes, self.got, self.refused = {}, [], []

    def __call__(self, seen):
        tools, messages = seen.body.get("tools"), seen.body["messages"]
        blocks = [(at, block) for at, each in enumerate(messages) for block in each["content"]]
        signed = [(at, block["signature"]) for at, block in blocks if "signature" in block]
        self.refused += [name for at, name in signed if self.prefixes[name] != (tools, messages[:at])]
        self.got = [name for _, name in signed]
        self.prefixes[name := f"s{len(self.prefixes)}"] = (tools, messages)
        return Say(f"Reply {name}.", reasoning="Hm.", signature=name)


def converse(gateway, api, stream, texts, **fields):
    history = []
    for text in texts:
        history.append(user([{"type": "text", "text": text}]))
        options = {"model": "m", "messages": history, "max_tokens": 9, "extra_body": fields}
        if api == "messages" and stream:
            with gateway.anthropic.messages.stream(**options) as events:
                content = events.get_final_message().content
        elif api == "messages":
            content = gateway.anthropic.messages.create(**options).content
        elif stream:
            with gateway.sdk.chat.completions.stream(**options) as events:
                message = events.get_final_completion().choices[0].message
        else:
            message = gateway.sdk.chat.completions.create(**options).choices[0].message
        if api == "messages":
            history.append(assistant([block.to_dict(exclude_none=True) for block in content]))
        else:
            history.append({**assistant(message.content), "thinking_blocks": message.thinking_blocks})


@pytest.mark.parametrize("api", ["messages", "chat"])
@pytest.mark.parametrize(
    ("texts", "has_tool", "kept"),
    [
        (["Hi.", "Note 4800000.", "Go on.", "It is tel 4800000.", "More.", "End."], False, ["s0", "s3", "s4"]),
        (["Hi.", "Go on.", ANN, BOB, "End."], True, ["s2", "s3"]),
        (["Hi.", ANN, BOB, "End."], False, ["s0", "s1", "s2"]),
    ],
    ids=["late value", "widened schema", "nothing changes"],
)
def test_only_thinking_that_is_still_valid_is_sent(serve, upstream, stream, api, texts, has_tool, kept):
    upstream.says(claude := Claude())
    fields = declaring(api, "tool", record(to=FILLED["format"][0])) if has_tool else {}
    converse(serve(PII, main={"api": "anthropic"}), api, stream, texts, **fields)
    assert (claude.refused, claude.got) == ([], kept)


def embedded(gateway, upstream, text, key="k"):
    gateway.sdk.with_options(api_key=key).embeddings.create(model="m", input=[text], encoding_format="float")
    return upstream.seen[-1].body["input"][0]


@pytest.mark.parametrize("action", ["pseudonymize", "hash"])
def test_a_value_has_one_stand_in_for_search(serve, upstream, action):
    first, restarted = serve({**PII, "action": action}), serve({**PII, "action": action})
    indexed = embedded(first, upstream, f"{ANN} +1 415-555-2671", "indexer")
    assert embedded(restarted, upstream, f"{ANN.upper()} +1 (415) 555 2671", "asker") == indexed
    assert re.fullmatch(r"<EMAIL_ADDRESS:\w{16}> <PHONE_NUMBER:\w{16}>", indexed)
    assert embedded(first, upstream, BOB) not in indexed


@every_dialect
def test_a_stand_in_for_search_restores_nothing_and_withholds_nothing(serve, upstream, stream):
    gateway = serve(PII)
    stand_in = embedded(gateway, upstream, ANN)
    upstream.says(Say(stand_in, [tool_use("f", q=stand_in)]))
    answer = gateway.ask(ANN, stream)
    assert (answer.content, answer.arguments) == (stand_in, {"q": stand_in})
    assert upstream.seen[-1].placeholders[0][-9:-1] not in stand_in
