import io
import json
import logging
import sys

import pytest

from handrail.cli import main
from handrail.policy.loading import Source
from handrail.policy.problems import PolicyError
from handrail.stages.privacy.masking import PartMasker
from handrail.testing import Say, user
from tests.formats.world import SAMPLES
from tests.support.gateway import eventually

PII = {"use": "pii", "lists": {"CUSTOMER": "customers.txt"}}
SAMPLE = str(SAMPLES / "1/policy/own-values.policy.yaml")


@pytest.fixture
def customers(tmp_path):
    path = tmp_path / "customers.txt"
    path.write_text("Ann Lee\nJohnson\nCustomer\n北辰科技\n")
    return path


def test_each_spelling_comes_back_in_text_and_in_arguments(serve, upstream, customers, stream):
    gateway, text = serve(PII), "Ann Lee, ANN\n LEE, Ａｎｎ Lee和北辰科技"
    upstream.says(lambda seen: seen.last, lambda seen: Say(calls=[("c", "send", json.dumps({"to": seen.last}))]))
    assert gateway.ask(text, stream).content == text
    assert gateway.ask(text, stream).arguments == {"to": text}
    assert len(set(upstream.seen[0].placeholders)) == 4


def test_allow_actions_and_placeholders(serve, upstream, customers):
    serve({**PII, "allow": ["johnson"], "actions": {"CUSTOMER": "redact"}}).ask("Johnson, Ann Lee, [CUSTOMER_0a1b2c3d]")
    assert upstream.seen[0].last == "Johnson, [REDACTED_CUSTOMER], [CUSTOMER_0a1b2c3d]"


def test_the_model_s_own_mention_is_redacted(serve, upstream, customers):
    upstream.says(list("Ask ann lee or Ann Leeds."))
    gateway = serve({**PII, "apply_to": ["output"]})
    assert gateway.ask("hi", stream=True).content == "Ask [REDACTED_CUSTOMER] or Ann Leeds."


def test_a_listed_value_causes_no_second_scan(serve, upstream, customers, monkeypatch):
    scans, work = [], PartMasker.work
    monkeypatch.setattr(PartMasker, "work", lambda *arguments: scans.append(1) or work(*arguments))
    gateway = serve(PII)
    gateway.ask("Nobody called")
    once = len(scans)
    gateway.ask("Johnson called")
    assert len(upstream.seen[1].placeholders) == 1
    assert 0 < len(scans) <= 2 * once


def test_a_longer_word_stays_when_another_value_is_searched_for(serve, upstream, customers):
    serve({**PII, "patterns": {"CASE": "K-[0-9]+"}}).ask("K-123: Johnson of Johnsonville")
    assert upstream.seen[0].last.endswith("] of Johnsonville")


def test_a_value_found_in_one_role_is_masked_in_the_others(serve, upstream, customers):
    serve({**PII, "apply_to": ["user"]}).ask([{"role": "system", "content": "Help Ann Lee."}, user("I am Ann Lee")])
    assert "Ann Lee" not in upstream.seen[0].text


def test_the_policy_reloads_when_only_the_list_changes(serve, upstream, customers):
    gateway = serve(PII)

    def is_masked(name):
        gateway.ask(name)
        return name not in upstream.seen[-1].text

    customers.unlink()
    eventually(lambda: gateway.metric("policy_reloads_total", result="error"))
    assert (is_masked("Ann Lee"), is_masked("Bo Chen")) == (True, False)
    customers.write_text("Bo Chen\n")
    eventually(lambda: is_masked("Bo Chen"))
    assert not is_masked("Ann Lee")


def test_a_file_is_read_as_people_save_it(write_policy, customers):
    customers.write_bytes('\ufeffAnn Lee\r\n\r\n  Bo ;;\r\n,,\r"Acme, ""A"" Inc",\t\n'.encode())
    (stage,) = Source(write_policy(PII)).load().stages
    assert stage.lists["CUSTOMER"].values == ["Ann Lee", "Bo ", 'Acme, "A" Inc']


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "customers.txt cannot be read: No such file"),
        (b"\n \n", "customers.txt has no values"),
        ("Ann\nZoë Quist\n".encode("cp1252"), "customers.txt:2: is not UTF-8"),
        ("Quist\n".encode("utf-16"), "customers.txt:1: is not UTF-8"),
        (b"Ann\r\n\r\nQuist\t42\n", "customers.txt:3: holds a tab"),
        (b"Ann\n" + b"Quist " * 50, "customers.txt:2: is over 256 characters"),
        (b"Quist\n" * 1_500_000, "customers.txt is over 8 MB"),
    ],
    ids=["missing", "empty", "cp1252", "utf-16", "columns", "long", "large"],
)
def test_a_wrong_file_stops_the_load_and_shows_no_value(write_policy, customers, content, message):
    customers.unlink() if content is None else customers.write_bytes(content)
    with pytest.raises(PolicyError, match=rf"yaml:\d+: stages\[0\].lists.CUSTOMER: .*{message}") as error:
        Source(write_policy(PII)).load()
    assert "Quist" not in str(error.value)


def test_scan_reads_the_sample_s_files(capsys, monkeypatch):
    text = "acme corp, Acme Corporation, acme corporate; Ausweis 481516, MÖWE"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps({"text": text}).encode())))
    assert main(["scan", "--jsonl", "--policy", SAMPLE]) == 0
    spans = [(each["type"], text[each["start"] : each["end"]]) for each in json.loads(capsys.readouterr().out)["spans"]]
    assert spans == [("CUSTOMER", "acme corp"), ("BADGE", "481516"), ("PROJECT", "MÖWE")]


def test_check_and_test_read_the_sample_s_files(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(logging.getLogger("handrail"), "handlers", [])  # The command adds one.
    expect = {"upstream": {"excludes": ["Acme", "481516"]}, "client": {"text": "Acme Corp"}}
    case = {"name": "own", "request": "Acme Corp, badge 481516", "replies": "[CUSTOMER_*]", "expect": expect}
    (tmp_path / "own.test.yaml").write_text(json.dumps({"version": 1, "policy": SAMPLE, "cases": [case]}))
    assert (main(["check", SAMPLE]), main(["test", str(tmp_path)])) == (0, 0), capsys.readouterr()
