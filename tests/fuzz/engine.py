"""Runs a check on many made-up cases, and cuts a failing one down.

By default the seed and the number of cases are fixed. With FUZZ_SECONDS, each target runs that long on a fresh
seed. FUZZ_SEED repeats a run.
"""

import os
import secrets
import time
import traceback
from itertools import count
from random import Random

_MOST_SHRINKS = 4000


def fuzz(make, check, *, cases):
    """`make` turns a Random into a tuple of arguments for `check`."""
    seconds = float(os.environ.get("FUZZ_SECONDS") or 0)
    seed = os.environ.get("FUZZ_SEED") or (secrets.token_hex(4) if seconds else "0")
    deadline = time.monotonic() + seconds
    # A seed can name one case, so that repeating a failure does not take as long as finding it did.
    seeds = [seed] if "." in seed else (f"{seed}.{number}" for number in (count() if seconds else range(cases)))
    done = 0
    for each in seeds:
        case = make(Random(each))
        if fault := _fault_in(check, case):
            small = _shrunk(check, case, fault)
            raise AssertionError(f"FUZZ_SEED={each} fails: {check.__name__}{small!a}") from _fault_in(check, small)
        done += 1
        if seconds and time.monotonic() > deadline:
            break
    print(f"{done} cases from seed {seed}")


def _fault_in(check, case):
    try:
        check(*case)
    except Exception as error:
        return error
    return None


def _kind(fault):
    return fault and (type(fault), traceback.extract_tb(fault.__traceback__)[-1][:2])


def _shrunk(check, case, fault):
    kind, tries = _kind(fault), iter(range(_MOST_SHRINKS))
    skipped = 0  # Starting over after each success would retry all that has just failed.
    while True:
        for (place, smaller), _ in zip(list(enumerate(_smaller(case)))[skipped:], tries, strict=False):
            if _kind(_fault_in(check, smaller)) == kind:
                case, skipped = smaller, place
                break
        else:
            if not skipped:
                return case
            skipped = 0


def _smaller(value):
    if isinstance(value, dict):
        yield from ({key: value[key] for key in value if key != gone} for gone in value)
        yield from ({**value, key: less} for key in value for less in _smaller(value[key]))
        return
    if isinstance(value, list | str | bytes):
        size = len(value)
        least = max(1, size // 64) if isinstance(value, list) or size > 24 else size
        while size >= least > 0:
            yield from (value[:at] + value[at + size :] for at in range(0, len(value), size))
            size //= 2
    if isinstance(value, list | tuple):
        for at, item in enumerate(value):
            yield from (type(value)((*value[:at], less, *value[at + 1 :])) for less in _smaller(item))
