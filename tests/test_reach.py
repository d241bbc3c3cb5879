"""The sets of `make eval` are repeatable and rightly marked, and its scores can fail."""

import json
import os
import pickle
import subprocess
import sys
from random import Random

import pytest

from benchmarks.reach import finders, report
from benchmarks.reach.rows import make_rows
from benchmarks.reach.samples import FRAMES, MARKS, fill, unmark
from benchmarks.reach.scoring import HIDDEN, Hit, missed, strays
from benchmarks.reach.wrappings import WRAPPINGS, tool_result

CODE = [FRAMES.parent]


@pytest.fixture(scope="module")
def rows():
    return make_rows(FRAMES, 1, CODE)


def test_a_seed_gives_the_same_sets_and_another_gives_others(rows):
    # In another process, where sets have another order.
    script = (
        "import pickle, sys; from benchmarks.reach import rows, samples; folder = samples.FRAMES;"
        "pickle.dump([row.samples for row in rows.make_rows(folder, 1, [folder.parent])], sys.stdout.buffer)"
    )
    environment = os.environ | {"PYTHONHASHSEED": "random"}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=FRAMES.parents[2], env=environment)
    assert pickle.loads(output) == [row.samples for row in rows]
    assert make_rows(FRAMES, 2, CODE)[0] != rows[0]


@pytest.mark.parametrize("wrap", WRAPPINGS)
def test_offsets_survive_wrapping(wrap):
    marked = fill('名: ‹ci›¶a="«first»"¶b=«second»', str.upper)
    for seed in range(4):
        sample = unmark(wrap(marked, Random(seed)), "")
        assert [sample.text[start:end] for start, end in sample.planted + sample.optional] == ["FIRST", "SECOND", "ci"]
        if wrap is tool_result:
            assert json.loads(sample.text)["stdout"] == '名: ci\na="FIRST"\nb=SECOND\n'


def test_every_sample_has_values_and_no_mark_is_left(rows):
    for sample in (sample for row in rows if row.measure is HIDDEN for sample in row.samples):
        assert sample.planted and not set(sample.text) & set(MARKS), sample
        assert all(any(map(str.isalnum, sample.text[start:end])) for start, end in sample.planted), sample


def test_one_letter_decides():
    sample = unmark("pw=«ab-12!» x", "")
    assert not missed(sample, [Hit(3, 5, "SECRET"), Hit(6, 8, "SECRET")])
    assert missed(sample, [Hit(4, 9, "SECRET")]) == [(3, 9)]
    assert not strays(sample, [Hit(2, 10, "SECRET")])
    assert strays(sample, [Hit(1, 9, "SECRET")]) == [(1, 9)]


def test_only_exact_masking_meets_every_target(rows):
    for row in rows:
        exact = {each.text: [Hit(*value, "SECRET") for value in each.planted] for each in row.samples}
        nothing = dict.fromkeys(exact, ())
        everything = {text: [Hit(0, len(text), "SECRET")] for text in exact}
        assert report.passes(row, exact), row.title
        assert not report.passes(row, nothing if row.measure is HIDDEN else everything), row.title


def test_detect_secrets_verifies_nothing(monkeypatch):
    slack = pytest.importorskip("detect_secrets.plugins.slack")
    monkeypatch.setattr(slack.SlackDetector, "verify", lambda *_, **__: pytest.fail("It tried to verify a token."))
    token = "-".join(["xoxb", "73" * 6, "59" * 6, "k3" * 12])
    assert Hit(0, len(token), "SECRET") in finders.detect_secrets([token])[0]
