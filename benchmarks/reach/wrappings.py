"""The ways in which an agent's tools hand over a marked text."""

import json
from random import Random

from benchmarks.reach.samples import MARKS, Sample, unmark

WRAPPED_SHARE = 0.4


def tool_result(marked: str, random: Random) -> str:
    text = json.dumps({"exit_code": 0, "stdout": marked + "\n"}, ensure_ascii=random.random() < 0.5)
    for mark in MARKS:
        text = text.replace(json.dumps(mark).strip('"'), mark)
    return text


def numbered(marked: str, random: Random) -> str:
    first = random.choice([1, 1, 8, 97])
    return "".join(f"{number:6}\t{line}\n" for number, line in enumerate(marked.split("\n"), first))


def diff(marked: str, random: Random) -> str:
    lines = marked.split("\n")
    sign = random.choice("++-")
    hunk = f"-0,0 +1,{len(lines)}" if sign == "+" else f"-1,{len(lines)} +0,0"
    return f"--- a/file\n+++ b/file\n@@ {hunk} @@\n" + "".join(f"{sign}{line}\n" for line in lines)


def crlf(marked: str, random: Random) -> str:
    return (marked + "\n").replace("\n", "\r\n")


WRAPPINGS = (tool_result, numbered, diff, crlf)


def as_sent(marked: str, origin: str, random: Random, size: int = 1) -> Sample:
    """The sample for a marked text, sometimes wrapped."""
    if random.random() < WRAPPED_SHARE:
        marked = random.choice(WRAPPINGS)(marked, random)
    return unmark(marked, origin, size)
