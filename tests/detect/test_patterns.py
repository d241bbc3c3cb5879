import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from handrail.detect.patterns import compile_regex, operator_pattern, unfinished

ATOMS = st.sampled_from(["a", "b", "猎", r"\d", "[ab]", "[^a]", ".", r"\.", r"\x61", "[]a]"])
PATTERNS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.tuples(inner, inner).map("".join),
        st.tuples(inner, inner).map(lambda pair: f"(?:{pair[0]}|{pair[1]})"),
        st.tuples(inner, st.sampled_from(["*", "+", "?", "{2}", "{1,3}"])).map(lambda pair: f"({pair[0]}){pair[1]}"),
    ),
    max_leaves=5,
)


@given(PATTERNS, st.text("ab1.猎", max_size=8))
def test_unfinished_agrees_with_another_engines_partial_matching(pattern, text):
    earliest = next(start for start in range(len(text) + 1) if regex.fullmatch(pattern, text[start:], partial=True))
    assert compile_regex(unfinished(pattern)).search(text.encode()).start() == len(text[:earliest].encode())


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        (r"\Qa.b\E+", "a.bb"),
        ("(?P<x>a){2}", "aa"),
        ("（机密）", "(机密)"),
        ("a{", "a{"),
        (r"(?i)\p{Han}[[:alpha:]]", "猎A"),
    ],
)
def test_operators_patterns_keep_their_meaning(pattern, text):
    assert compile_regex(operator_pattern(pattern)).fullmatch(text.encode())
    assert compile_regex(unfinished(operator_pattern(pattern))).match(text[:-1].encode())


@pytest.mark.parametrize(("pattern", "cause"), [("(?<=a)b", "no lookaround"), ("(", "missing"), ("a*", "empty text")])
def test_bad_patterns_are_explained(pattern, cause):
    with pytest.raises(ValueError, match=cause):
        operator_pattern(pattern)
