import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.detect import names
from handrail.detect.prose import passages
from handrail.detect.rules import Span
from tests.detect.support import found

CODE = '''\
import os
class Parser(Base):
    """Written by Ann Lee."""
    def parse(self, raw_text):
        # ask the parser
        self.owner = Owner(name="Bo Chen", kind=KIND_USER)  # See Cy
        return None
<td>Di Fox</td>
2026-01-05 10:00:01 status installed libc6:amd64 2.36-9
'''


def read(text):
    return [(each.language, " ".join(each.text.split())) for each in passages(text)]


def test_of_code_the_model_reads_only_what_people_wrote():
    assert [text for _, text in read(CODE)] == ['"""Written by Ann Lee."""', "Bo Chen", "See Cy", "Di Fox"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("lisa", [("en", "lisa")]),
        ("let lisa know", [("en", "let lisa know")]),
        ("Thanks for all of that,\r\nlisa", [("en", "Thanks for all of that,"), ("en", "lisa")]),
        ("请联系Ann Lee谢谢", [("zh", "请联系Ann Lee谢谢"), ("en", ", Ann Lee,")]),
        ("用redis吧", [("zh", "用redis吧")]),
        ("See https://x.org/Ann or Ann.Lee@x.org, Bo \ud83d", [("en", "See , or ,, Bo".replace(",,", ", ,"))]),
        (f"{'It is so. ' * 6}Ask Guido\nvan Rossum.", [("en", f"{'It is so. ' * 6}Ask Guido van Rossum.")]),
    ],
)
def test_passages(text, expected):
    assert read(text) == expected


@given(
    st.lists(st.sampled_from(["Ann ", "word " * 40, "张伟", "好" * 90, "\n", "x=f(y) ", '"', "🎉", ". "]), max_size=40)
)
def test_a_passage_lines_up_with_its_text(pieces):
    text = "".join(pieces)
    for each in passages(text):
        original = text[each.start : each.start + len(each.text)]
        assert all(kept in (char, " ", ",") for char, kept in zip(original, each.text, strict=True))
        assert len(each.text) <= 800


@given(st.integers(0, 900), st.sampled_from([("so ", "Maria del Carmen de la Cruz"), ("好", "爱新觉罗·溥仪")]))
def test_some_window_has_a_name_whole(count, case):
    filler, name = case
    assert any(name in each.text for each in passages(f"{filler * count}{name} {filler * 400}"))


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("«Ann Lee's» bag", ["Ann Lee"]),
        ("«(Ann, Bo)»", ["Ann", "Bo"]),
        ("«Ann\nLee»", ["Ann", "Lee"]),
        ("«A»", []),
        ("self.«Ann»", []),
        ("«Ann»_id", []),
        ("«Ann»()", []),
        (r"Hi\n«Ann»", ["Ann"]),
        ("«张伟»", []),
    ],
)
def test_what_is_left_of_an_english_match(marked, expected):
    text = marked.replace("«", "").replace("»", "")
    span = Span(marked.index("«"), marked.index("»") - 1, "PERSON")
    assert [text[start:end] for start, end, _ in names.plausible(text, span, chinese=False, in_code=False)] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("first_name='hope', lastName: \"de Vries\"", ["hope", "de Vries"]),
        ("收件人：高峰，电话", ["高峰"]),
        ("first_name = models.CharField()", []),
        ("last_name: 'Last name'", []),
        ("姓名：请输入", []),
        ("filename='Report'", []),
    ],
)
def test_names_after_a_label(text, expected):
    assert [value for _, value in found(text)] == expected
