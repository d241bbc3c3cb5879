"""Removes the current date and time from a prompt, and leaves other dates, which may be a customer's."""

import time
from datetime import date, timedelta
from typing import Any

import re2

_MONTH = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?"
)
_WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|wed|thu|thurs|fri|sat|sun"
_ZONE = r"utc|gmt|[ecmp][sd]?t|ces?t|[bijk]st"
# One piece of a date or a time, however it is written.
_PIECE = (
    rf"\d+(?:\.\d+|st|nd|rd|th|[thz])?|(?:{_MONTH}|{_WEEKDAY}|{_ZONE}|[ap]\.?m|at|of|on|the)\b"
    r"|[-/:：,，+()（）*\"' \x{202f}]|[年月日号点时分秒半]|(?:星期|周|礼拜)[一二三四五六日天]|[上中下]午|凌晨|[早晚]上"
)
_DATE = rf"\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}[T, ]+|\b(?:{_WEEKDAY}),? +(?:\d+ (?:{_MONTH}) \d+|(?:{_MONTH}) +\d+) "
_KIND = r"(?:date(?:[ _/-]?(?:and |& )?time)?|time(?:stamp)?|clock|day)"
# Words that say that the present is meant. "Date" alone does so only where it opens a line, a sentence or a tag.
_LABEL = (
    rf"\b(?:(?:current|local|system|server|utc|today'?s|the)[ _-]?)+{_KIND}|\btoday|\bit(?: is|'s)(?: currently)?"
    rf"|\bas of|\bright now|(?m:^|[.!;,|] +|[<\[(\"])[ *#-]*(?:{_KIND}|now|epoch)\b"
    r"|(?:当前|现在|今天|今日|系统|北京)的?(?:日期|时间)*|(?m:^|[。，；])(?:日期|时间)"
)
_CLOCKS = (
    r"(?P<address>(?:[0-9a-f]{2}:){3,}[0-9a-f]{2})",
    rf"(?:{_LABEL})(?: is| now|[ :：=>*\"是为]|\([^()\n]{{0,24}}\))*(?:{_PIECE})+",
    # A time with seconds is a clock's, not an appointment's.
    rf"(?:{_DATE})?[0-2]?\d:[0-5]\d:[0-6]\d(?:[.,]\d+)?(?: ?[ap]m\b)?",
    r"\b(?P<day>20\d\d-\d\d-\d\d)(?:[T ]\d\d:\d\d)?\b",
    r"\b(?P<unix>1\d{9})(?:\d{3})?(?:\.\d+)?\b",
    r"(?m:^x-anthropic-billing-header:.*)",  # Claude Code's, which has a hash of each request.
)
_CLOCK = re2.compile(f"(?i){'|'.join(_CLOCKS)}")
_DAY_SECONDS = 86400


def without_clocks(text: str) -> str:
    return str(_CLOCK.sub(lambda match: "" if _is_the_present(match) else match[0], text))


def _is_the_present(match: Any) -> bool:
    if match["unix"]:
        return abs(int(match["unix"]) - time.time()) < _DAY_SECONDS
    if match["day"]:
        return match["day"] in (str(date.today() + timedelta(days)) for days in (-1, 0, 1))
    return not match["address"]
