import json
from base64 import b64decode, b64encode, encodebytes, urlsafe_b64encode
from functools import partial
from random import Random
from urllib.parse import quote, unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.dialects.attachments import Attachment
from handrail.testing import Say, assistant, result, tool_use, user
from handrail.testing.scripted import PLACEHOLDER
from tests.fuzz.mutations import places

PII = {"use": "pii"}
ANN = "ann@example.org"
CSV = f"item,owner\r\nlamp,{ANN}\r\n"


def attached(dialect, data, media_type="text/csv"):
    data = b64encode(data).decode() if isinstance(data, bytes) else data
    if dialect == "messages":
        return {"type": "document", "source": {"type": "base64", "media_type": media_type, "data": data}}
    file = {"filename": "a.csv", "file_data": f"data:{media_type};base64,{data}" if media_type else data}
    return {"type": "file", "file": file} if dialect == "chat" else {"type": "input_file", **file}


def received(seen):
    (data,) = (value for path, value in places(seen.body) if path[-1:] in (("file_data",), ("data",)))
    return b64decode(data.rpartition(",")[2], validate=True)


def test_a_value_in_a_file_is_masked_and_comes_back(serve, upstream, dialect, stream):
    def reply(seen):
        (placeholder,) = PLACEHOLDER.findall(received(seen).decode())
        return Say(f"to {placeholder}", [tool_use("send", id=placeholder)])

    upstream.says(reply)
    answer = serve(PII).ask([user([attached(dialect, CSV.encode())])], stream)
    assert (answer.content, answer.arguments) == (f"to {ANN}", {"id": ANN})


def test_files_as_people_save_and_send_them(serve, upstream, dialect):
    gateway = serve(PII)
    gateway.ask(ANN)
    (placeholder,) = upstream.seen[0].placeholders
    types = ["", "TEXT/CSV", "text/csv; charset=UTF-8", "text/vcard", "text/plain;charset=punycode", "video/mp2t"]
    types += [f"application/{each}" for each in ("octet-stream", "vnd.ms-excel", "x-yaml", "ld+json", "sql", "x-sh")]
    cases = [(each, CSV, "utf-8", b64encode) for each in types]
    cases += [("text/csv", f"{CSV}???>>>é", "utf-8", pack) for pack in (urlsafe_b64encode, encodebytes)]
    cases += [
        ("", CSV * 9 + "x", "utf-8", lambda data: encodebytes(data).replace(b"\n", b"\r\n").replace(b"=", b"")),
        ("text/csv", CSV, "utf-8", lambda data: b64encode(data[:16]) + b64encode(data[16:])),
        ("application/x-ndjson", f'{{"a": "\\n{ANN}"}}\n{{"b": 1.50}}\n', "utf-8", b64encode),
        *(("", f"\ufeff{CSV}é", each, b64encode) for each in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le")),
        ("text/csv;charset=utf-16", CSV, "utf-16-be", b64encode),
        *((each, f"请联系{ANN}谢谢", "gbk", b64encode) for each in ("", "text/plain", "text/plain;charset=GBK")),
        *((each, f"Grüße, {ANN} ÿ", "latin-1", b64encode) for each in ("text/csv", "text/csv;charset=utf-8")),
    ]
    for media_type, text, charset, pack in cases:
        gateway.ask([user([attached(dialect, pack(text.encode(charset)).decode(), media_type)])])
        assert received(upstream.seen[-1]) == text.replace(ANN, placeholder).encode(charset), (media_type, charset)


def test_clean_and_binary_files_pass_as_they_came(serve, upstream, dialect):
    files = [
        attached(dialect, encodebytes(b"nothing here\xff" * 9).decode().rstrip("=\n")),
        attached(dialect, CSV.encode(), "application/pdf"),
        attached(dialect, CSV.encode(), "image/png"),
        attached(dialect, b"%PDF-1.7 " + CSV.encode(), ""),
        attached(dialect, b"\xd0\xcf\x11\xe0\0 " + CSV.encode(), "application/vnd.ms-excel"),
        attached(dialect, "A"),
    ]
    serve(PII).ask([user(files), assistant("ok"), user(ANN)])
    body = upstream.seen[0].body
    assert (body.get("messages") or body["input"])[0] == user(files)


def test_values_spread_between_a_file_and_the_rest(serve, upstream, dialect):
    file = attached(dialect, b"Phone: 467 3395\nand then, on another day, 467 3396")
    serve(PII).ask([user("Phone: 467 3396"), result("1", [file]), user("try 467 3395")])
    assert "467 33" not in upstream.seen[0].text + received(upstream.seen[0]).decode()


@pytest.mark.parametrize(("place", "masked"), [("tool_results", True), ("user", False)])
def test_a_file_in_a_result_has_the_results_role(serve, upstream, dialect, place, masked):
    serve({**PII, "apply_to": [place]}).ask([result("1", [attached(dialect, CSV.encode())])])
    assert (ANN.encode() not in received(upstream.seen[0])) == masked


def test_a_large_file_is_masked_to_its_end(serve, upstream, dialect):
    serve(PII).ask([user([attached(dialect, b"lamp,red\n" * 100_000 + CSV.encode())])])
    assert PLACEHOLDER.fullmatch(received(upstream.seen[0]).decode().rpartition(",")[2].strip())


def test_media_and_deny_apply_to_text_files(serve, upstream, dialect):
    messages = [user([attached(dialect, CSV.encode())])]
    for options in ({"media": "deny"}, {"action": "deny"}):
        assert serve({**PII, **options}).post(messages).status_code == 403
    serve({**PII, "media": "drop"}).ask(messages)
    assert [seen.last for seen in upstream.seen] == ["[An attachment was removed by policy.]"]


def test_other_places_and_spellings(serve, upstream):
    gateway = serve(PII)
    variables = {ANN: attached("responses", CSV.encode())}
    gateway.sdk.responses.create(model="m", prompt={"id": "p", "variables": variables})
    gateway.ask([user([{"type": "file", "mime_type": "text/csv", "data": b64encode(CSV.encode()).decode()}])])
    assert [PLACEHOLDER.sub(ANN, received(seen).decode()) for seen in upstream.seen] == [CSV, CSV]
    assert not any(ANN in received(seen).decode() for seen in upstream.seen)
    for data in (CSV, f"data:text/csv,{quote(CSV)}"):
        gateway.ask([user([{"type": "file", "file": {"file_data": data}}])])
        sent = unquote(upstream.seen[-1].body["messages"][0]["content"][0]["file"]["file_data"])
        assert PLACEHOLDER.sub("@", sent) == unquote(data).replace(ANN, "@")


def test_a_json_file_stays_valid(serve, upstream, dialect):
    serve(PII).ask([user([attached(dialect, b'\xef\xbb\xbf{"card": 4111111111111111}', "application/json")])])
    assert PLACEHOLDER.fullmatch(json.loads(received(upstream.seen[0]))["card"])


@given(
    st.sampled_from([b"", b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf", b"\xff\xfe\0\0"]),
    st.binary(max_size=40),
    st.sampled_from(["", "gbk", "utf-16", "utf-32", "shift_jis", "cp1252", "utf-7", "iso-2022-jp", "hex", "rot13"]),
)
def test_any_bytes_are_written_back_exactly(mark, data, charset):
    url = f"data:text/plain;charset={charset};base64,{b64encode(mark + data).decode()}"
    file = Attachment((), "user", url, "").opened()
    assert file.written(file.text) == url


@pytest.mark.parametrize("key", ["url", "document_url", "caption"])
@pytest.mark.parametrize(
    "text", [f"data: {ANN}, bo", f"data:text/plain,{ANN}", f"data:image/svg+xml,<text>{ANN}</text>"]
)
def test_a_data_url_that_is_readable_as_it_stands_is_masked(serve, upstream, dialect, key, text):
    serve(PII).ask([user([{**attached(dialect, b"\0", "image/png"), key: text}])])
    (sent,) = (value for path, value in places(upstream.seen[0].body) if path[-1:] == (key,))
    assert PLACEHOLDER.sub(ANN, unquote(sent)) == text != unquote(sent)


def test_a_text_file_is_opened_under_any_name_for_a_url(serve, upstream, dialect):
    url = f"data:text/csv;base64,{b64encode(CSV.encode()).decode()}"
    serve(PII).ask([user([{"type": "document_url", "document_url": url}])])
    (sent,) = (value for path, value in places(upstream.seen[0].body) if path[-1:] == ("document_url",))
    text = b64decode(sent.partition(",")[2]).decode()
    assert PLACEHOLDER.sub(ANN, text) == CSV != text


def foreign_blocks(data, media_type):
    """Files as Mistral, Zhipu, OpenRouter, LiteLLM, MCP, LangChain, Vercel, Gemini and Bedrock write them."""
    data = b64encode(data).decode()
    url = f"data:{media_type};base64,{data}"
    return [
        {"type": "document_url", "document_url": url},
        {"type": "file_url", "file_url": {"url": url}},
        {"type": "file", "file": {"filename": "a", "fileData": url}},
        {"type": "file", "file": {"file_id": url}},
        {"type": "resource", "resource": {"uri": "file:///a", "mimeType": media_type, "blob": data}},
        {"type": "resource_link", "uri": url},
        {"type": "text-plain", "mime_type": media_type, "base64": data},
        {"type": "file-data", "mediaType": media_type, "data": data},
        {"inline_data": {"mime_type": media_type, "data": data}},
        {"type": "document", "document": {"format": "csv", "source": {"bytes": data}}},
    ]


in_each_place = pytest.mark.parametrize("message", [user, partial(result, "1")], ids=["user", "result"])


@in_each_place
@pytest.mark.parametrize("media_type", ["text/csv", "image/svg+xml"])
def test_a_text_file_is_masked_in_any_providers_block(serve, upstream, dialect, message, media_type):
    gateway = serve(PII)
    gateway.ask(ANN)
    masked = CSV.replace(ANN, *upstream.seen[0].placeholders)
    gateway.ask([message(foreign_blocks(CSV.encode(), media_type))])
    assert foreign_blocks(masked.encode(), media_type) in (value for _, value in places(upstream.seen[1].body))


@in_each_place
def test_a_binary_file_is_kept_or_dropped_in_any_providers_block(serve, upstream, dialect, message):
    blocks = foreign_blocks(b"%PDF-1.7" + Random(4).randbytes(200_000), "application/pdf")
    serve(PII).ask([message(blocks)])
    assert blocks in (value for _, value in places(upstream.seen[0].body))
    serve({**PII, "media": "drop"}).ask([message(blocks)])
    assert (upstream.seen[1].text.count("removed by policy"), len(upstream.seen[1].text) < 2000) == (len(blocks), True)
    denying = serve({**PII, "media": "deny"})
    assert {denying.post([message([each])]).status_code for each in blocks} == {403}


@pytest.mark.parametrize("value", [ANN, "13800138000", "call 13800138000", "4111111111111111"])
def test_a_field_for_a_file_can_hold_plain_text(serve, upstream, dialect, value):
    blocks = [
        {"type": "document", "source": "crm", "data": value},
        {"type": "media", "mime_type": "text/plain", "data": value},
        {"type": "file", "file": {"name": "a.csv", "data": value}},
        {"type": "file", "file": {"file_data": f"data:text/csv;base64,lamp,{value}"}},
    ]
    serve(PII).ask([user(blocks)])
    assert len(PLACEHOLDER.findall(upstream.seen[0].text)) == len(blocks)


@pytest.mark.parametrize("media_type", ["", "text/csv", "application/vnd.ms-excel"])
def test_labels_are_read_in_a_file_from_chinese_windows(serve, upstream, dialect, stream, media_type):
    table = "姓名,手机,备注\r\n张伟,13800138000,喆\r\n"
    upstream.says(lambda seen: " ".join(PLACEHOLDER.findall(received(seen).decode("gbk"))))
    answer = serve(PII).ask([user([attached(dialect, table.encode("gbk"), media_type)])], stream)
    assert answer.content == "张伟 13800138000"
    assert PLACEHOLDER.sub("", received(upstream.seen[0]).decode("gbk")) == "姓名,手机,备注\r\n,,喆\r\n"


@pytest.mark.parametrize(
    ("password", "charset"), [("Größe42!x", "latin-1"), ("süß&größer1", "latin-1"), ("Привет42!x", "cp1251")]
)
def test_other_charsets_are_not_taken_for_chinese(serve, upstream, password, charset):
    serve(PII).ask([user([attached("chat", f"password: {password}\n".encode(charset), "text/plain")])])
    assert PLACEHOLDER.sub("", received(upstream.seen[0]).decode()) == "password: \n"


@pytest.mark.parametrize("charset", ["latin-1", "utf-16"])
def test_a_resource_is_opened_in_any_charset_and_with_no_type(serve, upstream, charset):
    blob = b64encode(f"Grüße, {ANN}".encode(charset)).decode()
    serve(PII).ask([user([{"type": "resource", "resource": {"blob": blob}}])])
    sent = b64decode(upstream.seen[0].body["messages"][0]["content"][0]["resource"]["blob"])
    assert PLACEHOLDER.sub("", sent.decode(charset)) == "Grüße, "


@pytest.mark.parametrize(("role", "kind"), [("assistant", "web_fetch_tool_result"), ("user", "tool_result")])
def test_dropping_a_fetched_file_keeps_the_result_that_holds_it(serve, upstream, role, kind):
    def fetched(content):
        return {"type": kind, "tool_use_id": "1", "content": {"type": "web_fetch_result", "content": content}}

    gateway = serve({**PII, "media": "drop"})
    message = {"role": role, "content": [fetched(attached("messages", b"%PDF-1.7", "application/pdf"))]}
    gateway.http.post("/v1/messages", json={"model": "m", "messages": [message]})
    note = {"type": "text", "text": "[An attachment was removed by policy.]"}
    assert upstream.seen[0].body["messages"][0]["content"] == [fetched(note)]
