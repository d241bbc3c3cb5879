import json
import logging
import re

import pytest
import yaml

from handrail.cli import main
from tests.formats.world import SAMPLES

FOLDER = SAMPLES / "1/audit"


@pytest.fixture
def replay(capsys, caplog):
    caplog.set_level(logging.ERROR, "handrail")  # The command sets it too, and only this puts it back.

    def run(policy, *flags):
        assert main(["replay", str(FOLDER / "log.jsonl"), "--policy", str(policy), *flags]) == 0
        return capsys.readouterr()

    return run


def test_every_request_fares_as_it_did(replay):
    printed = replay(FOLDER / "policy.yaml")
    assert printed.out.splitlines() == [
        "Replayed 9 requests: none would fare differently.",
        "  1 more had no recorded traffic",
    ]
    assert "Left out" not in printed.err


def test_a_candidate_judges_what_was_recorded(replay, tmp_path):
    policy = yaml.safe_load((FOLDER / "policy.yaml").read_text())
    as_edited = {"tools": ["refund"], "when": "args.amount == 40", "action": "deny"}
    policy["stages"][:0] = [
        {"use": "response_filter", "name": "replies", "terms": ["已发送: ann@example.org"]},
        {"use": "tool_rules", "name": "edits", "rules": [as_edited]},
    ]
    policy["stages"][-1]["allow"] = ["bo@example.org"]  # Only a tool's result has it.
    (tmp_path / "candidate.yaml").write_text(yaml.safe_dump(policy))
    printed = replay(tmp_path / "candidate.yaml", "--json").out
    lines = map(json.loads, re.sub(r" \(\d+ times\)", "", printed).splitlines())  # A stream has copies of its text.
    assert [(line["route"], line["changes"], line["not_recorded"]) for line in lines] == [
        *((route, ["+ replies: redact"], []) for route in ("chat", "responses", "messages")),
        ("chat", ["- pii: pseudonymize", "~ EMAIL_ADDRESS: 1 found, now 0"], []),
        ("chat", ["+ edits: deny (refund)", "+ error tool_rules"], []),
    ]
