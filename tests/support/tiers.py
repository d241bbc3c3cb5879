"""What `make test` leaves to `make test-all`: slow tests, repeated combinations, and costly examples.

`pytest --all` leaves out nothing. Neither does a command that names a test, as in FILE::TEST.
"""

from collections import defaultdict
from itertools import combinations

import pytest
from hypothesis import settings

# Each store keeps one contract (tests/store), and a copied stage has the same source as the built-in one.
_ALWAYS_ROTATED = ("any_store", "also_copied")
_runs_all = False


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run slow tests, all combinations and all examples")


def pytest_configure(config):
    global _runs_all
    _runs_all = config.getoption("all") or any("::" in each for each in config.args)


def costly(examples):
    """Settings for a property that gets so many examples with --all, and otherwise a fifth. EXAMPLES scales both."""
    scaled = examples * settings().max_examples // 300  # The default of EXAMPLES.
    return settings(max_examples=max(3, scaled if _runs_all else scaled // 5))


@pytest.hookimpl(tryfirst=True)  # Before -k, which would otherwise change the choice.
def pytest_collection_modifyitems(config, items):
    if _runs_all:
        return
    by_test = defaultdict(list)
    for item in items:
        if not item.get_closest_marker("slow"):
            by_test[item.parent, item.originalname].append(item)
    kept = {item for cases in by_test.values() for item in _thinned(cases)}
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]


def _thinned(cases):
    """Enough of a test's cases for each value, and each pair of values, of the rotated parameters to run once.

    All combinations of its other parameters run too.
    """
    rotated = {*_ALWAYS_ROTATED, *(name for mark in cases[0].iter_markers("rotate") for name in mark.args)}
    if not hasattr(cases[0], "callspec") or rotated.isdisjoint(cases[0].callspec.params):
        return cases
    covers = {case: _covered_by(case, rotated) for case in cases}
    uses = dict.fromkeys(set().union(*covers.values()), 0)

    def worth(case):
        counts = [uses[each] for each in covers[case]]
        return counts.count(0), -sum(counts)

    kept = []
    while not all(uses.values()):
        kept.append(max(cases, key=worth))
        for each in covers[kept[-1]]:
            uses[each] += 1
    return kept


def _covered_by(case, rotated):
    # By identity, as values may be unhashable, or equal as 0 and False are.
    values = [(name, id(value)) for name, value in case.callspec.params.items()]
    turning = [each for each in values if each[0] in rotated]
    return {tuple(each for each in values if each not in turning), *turning, *combinations(turning, 2)}
