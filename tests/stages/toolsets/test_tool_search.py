import pytest

from handrail.testing import Say, failure, result, tool_use, user
from handrail.testing.conversations import tools_in
from tests.support.tools import calling, run_agent

STAGE = {"use": "tool_search"}
TOOLS = {
    "getWeather": "Gives the forecast for a city.",
    "send_mail": "Sends a message to a person.",
    "book_hotel": "Reserves a room in a city.",
    "query_stock": "查询股票价格",
    "translate": "문장을 번역합니다",
}


def found(serve, upstream, query, *others, **options):
    upstream.says(calling("tool_search", query=query), "Done.")
    serve({**STAGE, **options}, *others).ask("Go.", tools=tools_in("chat", TOOLS))
    return upstream.seen[-1].tools - {"tool_search"}


def test_a_tool_is_hidden_until_it_is_found_and_then_stays(serve, upstream, dialect, stream):
    upstream.says(calling("tool_search", query="weather"), calling("getWeather"), "Sunny.")
    gateway, tools = serve({**STAGE, "always_include": ["send_*"]}), tools_in(dialect, TOOLS)
    ran, history = run_agent(gateway, "Rain?", stream, tools=tools)
    run_agent(gateway, "And now?", stream, history=history, tools=tools)
    run_agent(gateway, "Another conversation.", stream, tools=tools)
    at_first = {"tool_search", "send_mail"}
    assert [seen.tools for seen in upstream.seen] == [at_first, *[at_first | {"getWeather"}] * 3, at_first]
    assert ran == ["getWeather"]


@pytest.mark.parametrize(
    ("query", "most", "names"),
    [
        ("city", 5, {"getWeather", "book_hotel"}),
        ("room in a city", 1, {"book_hotel"}),
        ("send_mail", 1, {"send_mail"}),
        ("股票", 5, {"query_stock"}),
        ("번역", 5, {"translate"}),
        ("cities", 5, {"getWeather", "book_hotel"}),
        ("reserving", 5, {"book_hotel"}),
        ("messages", 5, {"send_mail"}),
        ("ＷＥＡＴＨＥＲ", 5, {"getWeather"}),
        ("a submarine", 5, set()),
    ],
)
def test_the_best_matches_are_found(serve, upstream, query, most, names):
    assert found(serve, upstream, query, max_results=most) == names
    assert all(name in upstream.seen[-1].last for name in names or ["No tool fits"])


@pytest.mark.parametrize("query", ["", 3, "city " * 201])
def test_a_bad_query_is_explained(serve, upstream, query):
    assert found(serve, upstream, query) == set()
    assert "at most 1000 characters" in upstream.seen[-1].last


def test_handrails_own_tools_are_hidden_too(serve, upstream):
    assert found(serve, upstream, "to-do list", {"use": "todo_list"}, max_results=1) == {"write_todos"}
    assert upstream.seen[0].tools == {"tool_search"}


def test_there_is_no_search_with_nothing_to_hide_and_a_forced_tool_stays(serve, upstream):
    choice = {"type": "function", "function": {"name": "send_mail"}}
    serve({**STAGE, "tools": ["send_mail"]}).ask("Go.", tools=tools_in("chat", TOOLS), tool_choice=choice)
    assert upstream.seen[0].tools == set(TOOLS)


@pytest.mark.parametrize("dialect", ["responses"], indirect=True)
def test_found_tools_stay_when_the_history_is_at_the_provider(serve, upstream, dialect):
    upstream.says(calling("tool_search", query="city"), Say(calls=[use := tool_use("getWeather")]), "Sunny.")
    gateway, tools = serve(STAGE), tools_in(dialect, TOOLS)
    first = gateway.post([user("Rain?")], tools=tools).json()
    gateway.post([result(use.id, "sun")], tools=tools, previous_response_id=first["id"])
    assert upstream.seen[-1].tools == {"tool_search", "getWeather", "book_hotel"}


def test_embeddings_search_by_meaning_and_each_tool_is_embedded_once(serve, upstream, backup, with_backup):
    def vectors(seen):
        near = ([1, 0.2] if "umbrella" in text or "forecast" in text else [0, 1] for text in seen.body["input"])
        return {"data": [{"embedding": each} for each in near]}

    backup.says(vectors)
    gateway = serve({**STAGE, "model": "spare", "threshold": 0.5}, {"use": "pii"}, **with_backup)
    for query in ("umbrella", "an umbrella for ann@example.org"):
        upstream.says(calling("tool_search", query=query), "Done.")
        gateway.ask(query, tools=tools_in("chat", TOOLS))
        assert upstream.seen[-1].tools == {"tool_search", "getWeather"}
    assert [len(seen.body["input"]) for seen in backup.seen] == [len(TOOLS) + 1, 1]
    assert "ann@" not in backup.seen[1].text


def test_words_are_used_if_the_embeddings_fail(serve, upstream, backup, with_backup):
    backup.says(failure(500))
    assert found(lambda stage: serve(stage, **with_backup), upstream, "room", model="spare") == {"book_hotel"}


def test_at_provider_defers_the_tools_where_the_api_can(serve, upstream, dialect, stream):
    serve({**STAGE, "at_provider": True, "tools": ["book_*"]}).ask("Go.", stream, tools=tools_in(dialect, TOOLS))
    *tools, search = upstream.seen[0].body["tools"]
    if dialect == "chat":
        assert upstream.seen[0].tools == {*TOOLS, "tool_search"} - {"book_hotel"}
    else:
        assert [tool["name"] for tool in tools if tool.get("defer_loading")] == ["book_hotel"]
        assert len(tools) == len(TOOLS) and search["type"].startswith("tool_search")
