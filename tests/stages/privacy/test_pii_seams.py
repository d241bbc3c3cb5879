import json
import random
import re
from itertools import pairwise

import pytest

from handrail.detect.reading import Hit
from handrail.stages.privacy.seams import Run
from handrail.testing import Say, assistant, result, tool_use, user
from handrail.testing.scripted import PLACEHOLDER
from tests.fuzz.mutations import places

PII = {"use": "pii"}
ANN, CARD, TOKEN = "ann@example.org", "4111 1111 1111 1111", "ghp_" + "a1B2c3D4e5F6" * 3
FILLER = "Some plain words. " * 200


def parts(dialect, texts):
    return [{"type": "input_text" if dialect == "responses" else "text", "text": text} for text in texts]


def texts_in(seen):
    return [value for path, value in places(seen.body) if path[-1:] == ("text",)]


def shapes(seen):
    return [PLACEHOLDER.sub(lambda found: f"<{found[0][1:-10]}>", text) for text in texts_in(seen)]


def test_a_split_value_is_masked_in_every_role_and_comes_back(serve, upstream, dialect, stream):
    upstream.says(lambda seen: Say(seen.placeholders[0], [tool_use("send", to=seen.placeholders[0])]))
    gateway, content = serve(PII), parts(dialect, ["mail ann@exam", "ple.org now"])
    content[1]["cache_control"] = {"type": "ephemeral"}
    system = (
        ([user("hi")], {"system": content}) if dialect == "messages" else ([{**user(content), "role": "system"}], {})
    )
    for messages, fields in [
        system,
        *(([each], {}) for each in (user(content), assistant(content), result("1", content))),
    ]:
        answer = gateway.ask(messages, stream, **fields)
        assert (answer.content, answer.arguments) == (ANN, {"to": ANN})
        assert shapes(upstream.seen[-1]) == ["mail <EMAIL_ADDRESS>", " now"]
        assert json.dumps({**content[1], "text": " now"}) in upstream.seen[-1].text


SEAMS = [
    (["mail ann@", "exam", "ple.org now"], ["mail ", "<EMAIL_ADDRESS>", " now"]),
    (["ann@exam", "", "ple.org"], ["<EMAIL_ADDRESS>", "", "<CONTINUED>"]),
    (["to ann@example.co", "m now"], ["to <EMAIL_ADDRESS>", " now"]),
    (["to 13800138000", "@qq.com now"], ["to <EMAIL_ADDRESS>", " now"]),
    (["Phone:", "467 3395"], ["Phone:", "<PHONE_NUMBER>"]),
    ([FILLER + "ann@exam", "ple.org " + FILLER], [FILLER + "<EMAIL_ADDRESS>", " " + FILLER]),
    ([f"use {TOKEN}", "Thanks a lot"], ["use <SECRET>", "Thanks a lot"]),
    ([f"mail {ANN}", "today"], ["mail <EMAIL_ADDRESS>", "today"]),
    (["write to", ANN], ["write to", "<EMAIL_ADDRESS>"]),
    ([ANN, "bo@example.org"], ["<EMAIL_ADDRESS>", "<EMAIL_ADDRESS>"]),
    (["the file and this file", ANN], ["the file and this <EMAIL_ADDRESS>", "<EMAIL_ADDRESS>"]),
    (['{"card": 41111111', '11111111, "n": 1}'], ['{"card": "<CREDIT_CARD>', '", "n": 1}']),
    (['{"to": "ann@exam', 'ple.org"}', '{"n": 1}'], ['{"to": "<EMAIL_ADDRESS>', '"}', '{"n": 1}']),
    (["nothing ", "here"], ["nothing ", "here"]),
]


def test_what_each_part_keeps(serve, upstream):
    upstream.says(lambda seen: "".join(texts_in(seen)))
    gateway = serve(PII)
    for texts, expected in SEAMS:
        answer = gateway.ask([user(parts("chat", texts))])
        assert shapes(upstream.seen[-1]) == expected
        assert answer.content == "".join(texts)


@pytest.mark.parametrize("word", ["Thanks", "please", "2nd", "ann@example.org"])
def test_a_whole_value_keeps_its_placeholder_whatever_follows(serve, upstream, word):
    gateway = serve(PII)
    for value in (TOKEN, ANN, CARD, "+49 171 2345678"):
        gateway.ask(f"use {value}")
        gateway.ask([user(parts("chat", [f"use {value}", f"{word} go on"]))])
        assert texts_in(upstream.seen[-1])[0] == upstream.seen[-2].last


def test_a_value_known_from_elsewhere_is_found_across_a_seam(serve, upstream, dialect):
    serve(PII).ask([user("Phone: 467 3395"), assistant("ok"), user(parts(dialect, ["try 467 3", "395 now"]))])
    assert shapes(upstream.seen[0]) == ["try <PHONE_NUMBER>", " now"]


def test_any_split_hides_the_values_and_comes_back_exactly(serve, upstream, dialect):
    upstream.says(lambda seen: "".join(texts_in(seen)))
    gateway, rng = serve(PII), random.Random(dialect)
    for _ in range(60):
        values = rng.sample([ANN, CARD, TOKEN, "+49 171 2345678", "DE89370400440532013000"], 2)
        text = f"{values[0]}{rng.choice([' and ', '，然后', ' - ' + FILLER])}{values[1]}"
        spots = [text.index(value) + at for value in values for at in range(1, len(value))]
        texts = [text[low:high] for low, high in pairwise([0, *sorted(rng.sample(spots, rng.randint(1, 5))), None])]
        assert gateway.ask([user(parts(dialect, texts))]).content == text, texts
        sent = texts_in(upstream.seen[-1])
        assert len(sent) == len(texts)
        assert all(map(str.strip, sent)), texts
        left = PLACEHOLDER.sub("|", "".join(sent))
        assert not any(value[at : at + 4] in left for value in values for at in range(len(value) - 3)), (texts, left)


@pytest.mark.parametrize("rows", [1, 2000])
def test_a_header_in_one_part_reaches_every_row_of_the_next(rows):
    def under_header(text):
        header = text.find("surname\n")
        cells = re.compile(r"(?m)^Brandt$").finditer(text, header) if header >= 0 else ()
        return [Hit(*cell.span(), "PERSON", cell[0], cell[0]) for cell in cells]

    run = Run([f"{FILLER}\nsurname", "Brandt\n" * rows + "Brandt", "Brandt"])
    edited = run.edited([(hit.start, hit.end, "X") for hit in run.hits([[], [], []], under_header)])
    assert edited == [f"{FILLER}\nsurname", "X\n" * rows + "X", "X"]
