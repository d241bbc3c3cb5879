import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail import jsonio
from handrail.recent import RecentCache

TEXT = st.text(st.sampled_from('a"\\\n猎🎉\ud83du'), max_size=6)
VALUES = st.recursive(
    TEXT | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
)


@given(VALUES)
def test_any_value_survives_a_round_trip(value):
    assert json.loads(jsonio.dumps(jsonio.loads(json.dumps(value).encode(), strict=True))) == value


def test_a_patch_copies_only_its_path():
    before = {"a": [{"b": 1}, {"c": 2}, 3], "d": {"e": 4}}
    after = jsonio.patch(before, {("a", 0, "b"): 5, ("a", 2): jsonio.REMOVE})
    assert (after, before["a"]) == ({"a": [{"b": 5}, {"c": 2}], "d": {"e": 4}}, [{"b": 1}, {"c": 2}, 3])
    assert after["d"] is before["d"]


@pytest.mark.parametrize("paths", [[("a", 0, "b")], [("a", 0, "b"), ("a", 0, "new")], [("a", 0, "b"), ("c",)]])
def test_a_patch_leaves_the_original_as_it_was(paths):
    before = {"a": [{"b": 1}, {"b": 2}], "c": 3}
    after = jsonio.patch(before, dict.fromkeys(paths, "set"))
    assert before == {"a": [{"b": 1}, {"b": 2}], "c": 3}
    assert (json.dumps(after).count("set"), after["a"][1] is before["a"][1]) == (len(paths), True)


def test_recent_is_bounded_and_keeps_what_is_used():
    recent = RecentCache(100)
    recent.set("used", 1)
    for key in range(10_000):
        recent.set(key, 1)
        assert recent.get("used") == 1
    assert recent.get(9_990) == 1
    assert sum(recent.get(key) or 0 for key in range(10_000)) <= 100


def test_written_json_takes_no_more_memory_than_its_length():
    tracemalloc.start()
    try:
        kept = [jsonio.dumps({"text": "a" * 600}) for _ in range(1000)]
        used, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert used < 3 * sum(map(len, kept))
