"""Hosted tools that a request declares in its history, and not in `tools`."""

import pytest

from handrail.testing import user

RULES = {"use": "tool_rules", "rules": [{"tools": ["web_search", "crm"]}]}
ASK = user("Go.")

SEARCH, CRM, DOCS = {"type": "web_search"}, *({"type": "mcp", "server_label": name} for name in ("crm", "docs"))
READ = {"type": "function", "name": "read"}


def additional(*tools):
    return {"type": "additional_tools", "role": "developer", "tools": list(tools)}


def found(*tools):
    return {"type": "tool_search_output", "call_id": "call_1", "tools": list(tools)}


def namespace(*tools):
    return {"type": "namespace", "name": "all", "description": "All.", "tools": list(tools)}


def update(**tools):
    return {"type": "configuration_update", "tools": tools}


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        (additional(SEARCH, READ, CRM, DOCS), [additional(READ, DOCS)]),
        (additional(SEARCH, namespace(CRM)), []),
        (additional(namespace(SEARCH, READ)), [additional(namespace(READ))]),
        (found(SEARCH), [found()]),
        ({"type": "novel", "tools": [SEARCH, READ]}, [{"type": "novel", "tools": [READ]}]),
        (update(add=[{"definition": SEARCH}, {"reference": DOCS}]), [update(add=[{"reference": DOCS}])]),
        (update(add=[{"definition": namespace(CRM)}, {"reference": SEARCH}], remove=[{**CRM, "name": "a"}]), []),
        (update(add=[{"definition": CRM}], remove=[DOCS]), [update(remove=[DOCS])]),
        (update(replace=[{"definition": SEARCH}]), [update(replace=[])]),
        (
            {**update(add=[{"definition": SEARCH}]), "reasoning": {"effort": "low"}},
            [{"type": "configuration_update", "reasoning": {"effort": "low"}}],
        ),
    ],
)
@pytest.mark.parametrize("dialect", ["responses"], indirect=True)
def test_responses(serve, upstream, dialect, given, kept):
    serve(RULES).ask("Go.", input=[given, ASK])
    assert upstream.seen[0].body["input"] == [*kept, ASK]


@pytest.mark.parametrize("dialect", ["responses"], indirect=True)
def test_tool_choice_stays_while_it_has_a_tool_to_choose(serve, upstream, dialect, stream):
    gateway = serve(RULES)
    gateway.ask("Go.", stream, input=[additional(READ), ASK], tools=[SEARCH], tool_choice="required")
    gateway.ask("Go.", stream, input=[additional(SEARCH), ASK], tool_choice="required")
    gateway.ask("Go.", stream, input=[additional(SEARCH, READ), ASK], tool_choice=SEARCH)
    assert [seen.body.keys() & {"tools", "tool_choice"} for seen in upstream.seen] == [{"tool_choice"}, set(), set()]


def change(kind, **tool):
    return {"type": f"tool_{kind}", "tool": tool}


def defining(definition):
    return change("addition", type="tool_definition", definition=definition)


def test_messages(serve, upstream):
    search = defining({"type": "web_search_20250305", "name": "web_search"})
    read = defining({"name": "read", "input_schema": {}})
    crm = defining({"type": "mcp_toolset", "mcp_server_name": "crm"})
    withdrawn = change("removal", type="tool_reference", name="web_search")
    one_of_crm = change("addition", type="mcp_tool_reference", server_name="crm", name="find")

    def history(changes, added, references, *more):
        result = {"type": "tool_result", "tool_use_id": "1", "content": references}
        return [
            {"role": "assistant", "content": [{"type": "compaction", "content": "So far.", "tool_changes": changes}]},
            {"role": "user", "content": [result]},
            {"role": "system", "content": added},
            *more,
        ]

    references = [{"type": "tool_reference", "tool_name": name} for name in ("read", "web_search")]
    last = {"role": "system", "content": [withdrawn, one_of_crm]}
    given = history([search, read], [search, read, crm], references, last)
    serve(RULES).anthropic.beta.messages.create(model="m", max_tokens=9, messages=given)
    assert upstream.seen[0].body["messages"] == history([read], [read], references[:1])
