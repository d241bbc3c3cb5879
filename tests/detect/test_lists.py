import json
import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.detect.lists import ListFinder, ValueList
from handrail.detect.scanner import Scanner
from tests.detect.support import check_marked, found, streamed

VALUES = [
    *("Ann", "Ann Lee", "Lee Smith", "Nina", "Acme, Inc.", "Straße", "İpek Işık", "José", "O'Neil", "C-1042"),
    *("北辰科技", "ガス会社", "김철수", "राम", "Οδός"),
]


def scanner_of(values):
    return Scanner([], finders=[ListFinder([ValueList("OWN", values)])], skips_colours=True)


SCANNER = scanner_of(VALUES)


@pytest.mark.parametrize(
    "marked",
    [
        "‹ann›, ‹ANN LEE› and ‹Ann›'s, but not Anna, Joann, Ann2 or Annè",
        "‹Ann \r\n\t Lee› and ‹Ann› Leeds and Joann ‹Lee Smith›",
        "‹Ann Lee Smith› and ‹Ann Lee› Smithson",
        "‹ACME, INC.› or ‹c-1042›, not C-10425",
        "‹STRASSE› ß ß ‹straße› İİ ‹ipek işik› ‹İPEK IŞIK› ‹ΟΔΌΣ›",
        unicodedata.normalize("NFD", "é ‹JOSÉ› Jose Anń ‹ガス会社› ‹김철수›는"),
        "请联系‹北辰科技›的‹Ann›和‹北辰\n科技›，‹김철수›는 ‹ｶﾞｽ会社›です",
        "‹Ａｎｎ　Ｌｅｅ› ‹A\u200bnn› ‹O’Neil› ‹Acme，Inc.›",
        "‹राम› रामायण",
        "report_‹ann›.pdf ?q=‹Ann%20Lee›%20‹Nina›%2",
        'print("to:\\n‹Ann›\\t‹Nina›") C:\\users\\‹nina›\\x',
        "\ud83d ‹Ann› 🎉‹Nina›",
    ],
)
def test_values_are_found_as_whole_words_however_they_are_spelt(marked):
    check_marked(marked, "OWN", SCANNER)


def test_json_escapes_are_read():
    text = json.dumps({"a": "x\nJosé 北辰科技", "b": ["Lee", "Smith"]})
    assert found(text, SCANNER) == [("OWN", "Jos\\u00e9"), ("OWN", json.dumps("北辰科技")[1:-1])]
    assert json.loads(streamed(text, SCANNER)) == {"a": "x\n<OWN> <OWN>", "b": ["Lee", "Smith"]}


@pytest.mark.parametrize(
    ("text", "held"),
    [("we met ", ""), ("we met An", "An"), ("we met Ann ", "Ann "), ("Nina ", ""), ("去北辰科", "北辰科")],
)
def test_a_stream_holds_only_what_could_become_a_value(text, held):
    assert text[SCANNER.scan(text, final=False).settled :] == held


PIECES = st.sampled_from(["a", "B", "n", "ß", "ss", "e", "\u0301", "é", "北", " ", "\n", "-", "\\", "%", "20"])
PHRASES = st.lists(PIECES, min_size=1, max_size=5).map("".join)


@given(st.lists(PHRASES, min_size=1, max_size=5), st.data())
def test_the_verdict_is_the_same_at_any_cut(values, data):
    pieces = data.draw(st.lists(PIECES | st.sampled_from(values), max_size=20))
    scanner, text = scanner_of(values), "".join(pieces)
    assert streamed(text, scanner) == streamed(pieces, scanner) == streamed([text], scanner)


@given(
    st.lists(st.from_regex("[ab]{1,2}( [ab]{1,2}){0,2}", fullmatch=True), min_size=1), st.text("abAB ,", max_size=30)
)
def test_just_what_a_plain_search_finds_is_covered(values, text):
    patterns = (rf"(?i)(?=\b({value.replace(' ', ' +')})\b)" for value in values)
    expected = {at for each in patterns for match in re.finditer(each, text) for at in range(*match.span(1))}
    assert {at for start, end, _ in scanner_of(values).scan(text).spans for at in range(start, end)} == expected
