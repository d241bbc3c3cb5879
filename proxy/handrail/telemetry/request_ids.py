"""A request's id: 52 bits of microseconds, then 44 random ones. So ids sort by time, and the history needs no other."""

import os
import re
import time

_PREFIX = "req_"
_ID = re.compile(rf"{_PREFIX}[0-9a-f]{{24}}")
_LATEST = 2**52 - 1


def new_request_id() -> str:
    return f"{_PREFIX}{time.time_ns() // 1000:013x}{os.urandom(6).hex()[1:]}"


def is_request_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def id_bytes(id: str) -> bytes:
    return bytes.fromhex(id[len(_PREFIX) :])


def first_id_at(seconds: float) -> bytes:
    return (min(max(0, round(seconds * 1e6)), _LATEST) << 44).to_bytes(12, "big")


def time_of(id: str) -> float:
    return int(id[len(_PREFIX) : len(_PREFIX) + 13], 16) / 1e6
