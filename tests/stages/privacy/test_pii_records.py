"""Files and tables under the default policy, from the client to the model and back."""

import json
import re

import pytest

from handrail.testing import Say, assistant, result, user
from handrail.testing.conversations import tool_call
from handrail.testing.scripted import PLACEHOLDER
from tests.detect.support import KEY, PASSWORD
from tests.support.clients import every_dialect

FILE = f"""DB_PASSWORD={PASSWORD}
API_TOKEN="{KEY}"
PORT=5432

name,mobile,Geburtsdatum,passport,address
Ann O'Neil,1712345679,02.03.1985,C01X00T47,"12 Elm Street, Cork"
王小明,61234567,1990年1月2日,E12345678,北京市朝阳区建国路88号
"""
VALUES = [PASSWORD, KEY, "O'Neil", "1712345679", "02.03.1985", "C01X00T47", "Elm Street", "王小明", "建国路"]


def copy_back(seen):
    return Say(seen.last, calls=[("call_2", "write", json.dumps({"content": seen.last}))])


@every_dialect
@pytest.mark.parametrize("apply_to", [["input"], ["input", "output"]])
def test_a_file_is_masked_and_comes_back_exactly(serve, upstream, stream, apply_to):
    gateway = serve({"use": "pii", "apply_to": apply_to})
    upstream.says(copy_back, "done")
    history = [user("copy it"), assistant(None, tool_call("call_1", "read", "{}")), result("call_1", FILE)]
    answer = gateway.ask(history, stream)
    assert "PORT=5432\n\nname,mobile,Geburtsdatum,passport,address\n" in upstream.seen[0].last
    assert (answer.content, answer.arguments) == (FILE, {"content": FILE})
    gateway.ask([*history, answer.message, result("call_2", f"written for Ann O'Neil with {PASSWORD}")], stream)
    sent = "".join(json.dumps(seen.body, ensure_ascii=False) for seen in upstream.seen)
    assert [value for value in VALUES if value in sent] == []


def test_a_table_that_the_model_writes_is_redacted_at_any_cut(serve, upstream):
    gateway, table = serve({"use": "pii", "apply_to": ["output"]}), "id,surname\n1,Brandt\n2,Lee\n\nDone."
    for cut in range(len(table)):
        upstream.says([table[:cut], table[cut:]])
        assert gateway.ask("go", stream=True).content == re.sub("Brandt|Lee", "[REDACTED_PERSON]", table)


def test_a_header_in_one_part_labels_the_rows_in_the_next(serve, upstream):
    parts = ["id,surname\n", "1,Brandt\nDB_PASSWORD=", PASSWORD]
    serve({"use": "pii"}).post([user([{"type": "text", "text": each} for each in parts])])
    assert "Brandt" not in upstream.seen[0].text
    assert PASSWORD not in upstream.seen[0].text


def test_a_surname_does_not_rewrite_instructions_or_tools(serve, upstream):
    system = "Read files with the tool, and read them whole. The user is Brandt."
    tools = [{"type": "function", "function": {"name": "Read", "description": "Read a file. It can read images."}}]
    messages = [{"role": "system", "content": system}, user("id,surname\n1,Read\n2,Brandt"), user("Who is Read?")]
    messages.append(user("x = Read(1) + Read.all"))
    serve({"use": "pii"}).post(messages, tools=tools)
    body = upstream.seen[0].body
    assert body["tools"] == tools
    assert PLACEHOLDER.sub("Brandt", body["messages"][0]["content"]) == system != body["messages"][0]["content"]
    assert "Read" not in json.dumps(body["messages"][1:-1])
    assert body["messages"][-1] == messages[-1]
