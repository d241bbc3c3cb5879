"""`file_search` under `pii`."""

import asyncio
import threading
from base64 import b64encode
from random import Random

import pytest

from handrail.stages.privacy.pii import Pii
from handrail.stages.toolsets import file_queries
from tests.support.executors import run
from tests.support.tools import calling

STAGE, PII = {"use": "file_search", "folder": "files"}, {"use": "pii"}
ANN, PHONE = "ann+shop@example.org", "+1 (415) 555-0132"


@pytest.fixture(autouse=True)
def files(tmp_path):
    (folder := tmp_path / "files").mkdir()
    (folder / "paid.txt").write_text(f"To {ANN}: paid\nTo bo@example.org: paid\n电话{PHONE}。\n")
    (folder / f"notes on {ANN} (old)").write_text("Late.\n")
    return folder


@pytest.mark.parametrize("action", ["pseudonymize", "redact"])
def test_a_right_guess_at_part_of_a_value_reads_like_a_wrong_one(serve, upstream, action):
    gateway = serve(STAGE, {**PII, "action": action})
    for tool, argument, guess, others in [
        ("grep_search", "pattern", "To %s", {}),
        ("grep_search", "pattern", r"To (%s|\[|EMAIL)", {"output_mode": "count"}),
        ("grep_search", "include", "notes on %s*", {"pattern": "Late"}),
        ("glob_search", "pattern", "notes on %s*", {}),
    ]:
        right, wrong = (run(gateway, upstream, tool, **others, **{argument: guess % each}) for each in "az")
        assert right == wrong
    assert "by their placeholders" in right


@pytest.mark.rotate("dialect", "stream")
@pytest.mark.parametrize("restores", [True, False])
@pytest.mark.parametrize(("value", "line"), [(ANN, f"1:To {ANN}: paid"), (PHONE, f"3:电话{PHONE}。")])
def test_a_placeholder_in_a_pattern_finds_its_value(serve, upstream, dialect, stream, restores, value, line):
    gateway = serve(STAGE, {**PII, "restore_in_tools": restores})
    for form in ("[%s]", r"^(To |电话)\[%s\](: paid|。)$", r"(?i)\b%s\b", r"\Q[%s]\E"):

        def search(seen, form=form):
            return calling("grep_search", pattern=form % seen.placeholders[0][1:-1], output_mode="content")(seen)

        upstream.says(search, lambda seen: seen.last)
        assert gateway.ask(f"Find {value}", stream).content == f"/paid.txt:{line}"
        assert value not in upstream.seen[-1].text


def test_a_placeholder_in_a_glob_finds_its_file(serve, upstream):
    upstream.says(lambda seen: calling("glob_search", pattern=f"*{seen.placeholders[0]}*")(seen), lambda it: it.last)
    assert serve(STAGE, PII).ask(f"Find {ANN}").content == f"/notes on {ANN} (old)"


def test_a_value_that_the_model_was_shown_can_be_searched_for(serve, upstream):
    gateway = serve(STAGE, {**PII, "apply_to": ["user"]})
    for pattern in (ANN, r"ann\+shop@example\.org"):
        said = run(gateway, upstream, "grep_search", pattern=pattern, output_mode="content")
        assert said == f"/paid.txt:1:To {ANN}: paid"


def test_a_pattern_that_looks_like_a_secret_is_still_a_pattern(serve, upstream, files):
    (files / "app.ini").write_text("password=Tr0ub4dor-and-3\n")
    assert run(serve(STAGE, PII), upstream, "grep_search", pattern="password=[^x]{4,99}$") == "/app.ini"


def test_a_line_is_masked_in_the_light_of_its_whole_file(serve, upstream, files, monkeypatch):
    monkeypatch.setattr(file_queries, "_BATCH", 1)
    key = [b64encode(Random(seed).randbytes(48)).decode() for seed in range(3)]
    begin, end = (f"-----{word} PRIVATE KEY-----" for word in ("BEGIN", "END"))
    (files / "key.txt").write_text("\n".join([begin, *key, end, "After."]))
    (files / "users.csv").write_text("name,password,mail\ncy,hunter2xyz,cy@example.org\n")
    upstream.says(calling("grep_search", pattern="^[^-n]|^.{64}$", output_mode="content"), lambda seen: seen.last)
    gateway = serve(STAGE, PII)
    answer = gateway.ask("Go.").content
    assert "/key.txt:6:After." in answer and "cy@example.org" in answer and f"To {ANN}" in answer
    assert not [each for each in (*key, "hunter2xyz", "cy@") if each in upstream.seen[-1].text]

    def again(seen):
        return calling("grep_search", pattern=seen.placeholders[-2])(seen)

    upstream.says(calling("grep_search", pattern="^cy", output_mode="content"), again, lambda seen: seen.last)
    assert gateway.ask("Who has that password?").content == "/users.csv"


def test_masking_stops_with_its_search(serve, upstream, monkeypatch):
    mask_texts, stopped = Pii.mask_texts, threading.Event()

    async def hanging(stage, call, texts, for_model):
        try:
            await asyncio.sleep(600 if "/paid.txt" in texts else 0)
        except asyncio.CancelledError:
            stopped.set()
            raise
        return await mask_texts(stage, call, texts, for_model)

    monkeypatch.setattr(Pii, "mask_texts", hanging)
    assert "took over" in run(serve({**STAGE, "timeout": "500ms"}, PII), upstream, "grep_search", pattern="a")
    assert stopped.wait(60)
