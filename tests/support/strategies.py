"""Texts made of values, near misses and the characters that trip scanners, and ways to cut them."""

import json
from itertools import pairwise

from hypothesis import strategies as st

KEY = f"-----BEGIN PRIVATE KEY-----\n{'a1B2' * 12}\n-----END PRIVATE KEY-----"
FRAGMENTS = [
    *("ann@x.org", "kai@mail.example", ".com", "13800138000", "4111 1111 1111 1111", "536-90-4399", "+44 20 7946 0958"),
    *(
        "DE89370400440532013000",
        "４１１１１１１１１１１１１１１１",
        "Phone: ",
        "467 3395",
        "sk-" + "aB3" * 8,
        KEY,
        "10.1.2.3",
    ),
    *(
        "Falcon",
        "fal",
        "con",
        "Project ",
        "猎鹰",
        "计划",
        "ID-",
        "42",
        "EMP-1234",
        "[EMAIL_ADDRESS_",
        "00000000]",
        "x://u:",
        "@",
    ),
    *(
        " ",
        "\n",
        ".",
        "-",
        ",",
        '"',
        "\\",
        "\\n",
        "\\u0040",
        "%20",
        "{",
        "[",
        "}",
        "]",
        ":",
        "a",
        "7",
        "x",
        "请",
        "🎉",
        "\u200b",
    ),
]


def texts(extra=()):
    return st.lists(st.sampled_from([*FRAGMENTS, *extra]), max_size=10).map("".join)


def documents(extra=()):
    leaves = texts(extra) | st.sampled_from([4111111111111111, -13800138000, 1.5, 42, True, None])
    values = st.recursive(leaves, lambda inner: st.lists(inner, max_size=3), max_leaves=4)
    objects = st.dictionaries(st.sampled_from(["to", "phone", "falcon", "ann@x.org"]), values, min_size=1, max_size=3)
    return st.builds(json.dumps, objects, ensure_ascii=st.booleans(), indent=st.sampled_from([None, 1]))


@st.composite
def cut(draw, whole):
    whole = draw(whole) if isinstance(whole, st.SearchStrategy) else whole
    everywhere = st.just(range(len(whole)))
    places = sorted(draw(st.sets(st.integers(0, len(whole)), max_size=12) | everywhere))
    return [whole[start:end] for start, end in pairwise([0, *places, len(whole)])]
