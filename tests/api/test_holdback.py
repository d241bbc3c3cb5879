import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.api.filters import holdback
from handrail.api.filters.holdback import HoldBack, MatchAction
from handrail.detect import terms
from handrail.detect.entities import DEFAULT_ENTITIES, rules_for
from handrail.detect.scanner import Scanner
from handrail.errors import Unavailable
from handrail.stages.privacy.placeholders import PLACEHOLDERS
from tests.support.strategies import cut, documents, texts
from tests.support.tiers import costly

SCANNERS = {
    "pii": Scanner([PLACEHOLDERS, *rules_for([*DEFAULT_ENTITIES, "IP_ADDRESS"], {"EMP": r"\bEMP-\d+"})]),
    "terms": Scanner(terms.rules_for(["Project Falcon", "falcon", "猎鹰计划"], [r"ID-\d+\b", r"^x", r"7$"])),
    "greedy": Scanner(terms.rules_for([], [r"fal[^@]*@", r"\d{3}", r"a.*?a|ru"])),
}


def rewrite(scanner, pieces, *, batch=1, is_json=None, replace=lambda hit: f'<"{hit.entity}:{len(hit.value)}">'):
    hold = HoldBack(scanner, replace, is_json=is_json)
    batches = (pieces[start : start + batch] for start in range(0, len(pieces), batch))
    shares = [[hold.feed_one(*each)] if len(each) == 1 else hold.feed(each, final=False) for each in batches]
    return "".join(share for each in [*shares, hold.feed([""], final=True)] for share in each)


def at_once(scanner, text, is_json=None, replace=lambda hit: f'<"{hit.entity}:{len(hit.value)}">'):
    return HoldBack(scanner, replace, is_json=is_json).feed([text], final=True)[0]


@pytest.mark.parametrize("name", SCANNERS)
@costly(examples=300)
@given(pieces=cut(texts() | documents()), batch=st.integers(1, 4), is_json=st.sampled_from([None, True]))
def test_the_result_is_the_same_however_the_text_is_cut(name, pieces, batch, is_json):
    scanner = SCANNERS[name]
    assert rewrite(scanner, pieces, batch=batch, is_json=is_json) == at_once(scanner, "".join(pieces), is_json)


@pytest.mark.parametrize("name", SCANNERS)
@costly(examples=300)
@given(pieces=cut(texts() | documents()))
def test_stopping_keeps_the_same_text_however_it_is_cut(name, pieces):
    stop = {"replace": lambda _: MatchAction.STOP}
    assert rewrite(SCANNERS[name], pieces, **stop) == at_once(SCANNERS[name], "".join(pieces), **stop)


@pytest.mark.parametrize("name", SCANNERS)
@costly(examples=300)
@given(pieces=cut(documents()))
def test_json_stays_valid_and_keeping_every_match_changes_nothing(name, pieces):
    assert isinstance(json.loads(rewrite(SCANNERS[name], pieces)), dict)
    assert rewrite(SCANNERS[name], pieces, replace=lambda _: MatchAction.KEEP) == "".join(pieces)


@pytest.mark.parametrize("name", SCANNERS)
@costly(examples=300)
@given(pieces=cut(texts() | documents()))
def test_the_quick_way_holds_back_just_what_the_general_one_does(name, pieces):
    quick, general = (HoldBack(SCANNERS[name], lambda _: "X", is_json=None) for _ in range(2))
    assert list(map(quick.feed_one, pieces)) == [general.feed([piece], final=False)[0] for piece in pieces]


def test_an_edit_goes_to_the_piece_in_which_its_match_starts():
    hold = HoldBack(SCANNERS["terms"], lambda _: "X", is_json=False)
    assert hold.feed(["So fal", "", "c", "on and", " falcon falc", "on, Pro"], final=False) == [
        *("So X", "", "", " and", " X X", ", ")
    ]
    assert hold.feed(["ceed", "."], final=True) == ["Proceed", "."]


def test_a_long_hold_is_not_scanned_again_for_every_piece(monkeypatch):
    scanner, scanned = SCANNERS["pii"], []
    scan = scanner.scan
    monkeypatch.setattr(
        scanner, "scan", lambda text, *rest, **more: scanned.append(len(text)) or scan(text, *rest, **more)
    )
    assert rewrite(scanner, ["aaaaa"] * 40_000) == "a" * 200_000
    assert sum(scanned) < 20 * 200_000


def test_a_full_buffer_is_an_error_and_releases_nothing(monkeypatch):
    monkeypatch.setattr(holdback, "MAX_HELD", 1000)
    with pytest.raises(Unavailable, match="could still be a single match"):
        rewrite(SCANNERS["pii"], ["a" * 60] * 20)
