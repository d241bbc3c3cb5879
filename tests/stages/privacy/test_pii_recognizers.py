import re
from importlib.util import find_spec
from pathlib import Path

import pytest
import regex
import yaml
from hypothesis import given
from hypothesis import strategies as st

from handrail.detect.backtracking import reader_for
from handrail.detect.scanner import Scanner
from handrail.policy.loading import Source
from handrail.policy.problems import PolicyError
from tests.detect.support import check_marked, found

PII = {"use": "pii", "entities": [], "recognizers": "recognizers.yaml"}
PRESIDIO = Path(find_spec("presidio_analyzer").origin).parent / "conf"


@pytest.fixture
def load(tmp_path, write_policy):
    def load(content):
        (tmp_path / "recognizers.yaml").write_text(content if isinstance(content, str) else yaml.safe_dump(content))
        return Source(write_policy(PII)).load().stages[0].scanner

    return load


def pattern(source, score=0.8, **more):
    return {"name": "Own", "supported_entity": "OWN", "patterns": [{"regex": source, "score": score}], **more}


def denying(*values, **more):
    return {"name": "Own", "supported_entity": "OWN", "deny_list": list(values), **more}


FAR = " " * 64
LANGUAGES = [{"language": "en", "context": ["badge"]}, {"language": "zh", "context": ["工牌"]}, {"language": "it"}]


@pytest.mark.parametrize(
    ("entry", "marked"),
    [
        (pattern(r"\bE-\d{4}\b"), "‹E-1234› ‹e-1234› XE-1234 E-12345 工号‹E-1234›请 q=‹E%2D1234›"),
        (pattern(r"\b\d{6}\b", 0.01, context=["badge"]), f"481516 badgeNo: ‹481516›{FAR}481516"),
        (pattern(r"\d{6}", 0.3, supported_languages=LANGUAGES), f"481516 Badges ‹481516›{FAR}工牌‹481516›"),
        (pattern(r"\d{6}", 0.1), "481516 own ‹481516›"),
        (pattern(r"\d{6}", 0, context=["badge"]), "badge 481516"),
        (pattern(r"\d{6}", 0.5, context=["badge"], score_thresholds={"OWN": 0.85}), "481516 badge ‹481516›"),
        (pattern(r"\d{6}", 0.1, score_thresholds={"default": 0}), "‹481516›"),
        (pattern(r"(?<=ID)[A-Z0-9]{6}(?= +ok)"), "ID‹A23456›  ok, IDA23456 no, A23456 ok"),
        (pattern(r"\b(?!00)(\d\d)-\1\b"), "‹12-12› 00-00 12-13"),
        (pattern(r"\bЖ\w++-[^\W\d]{,3}\Z"), "‹жук-éé›"),
        (pattern(r"合同（\d+）"), "见‹合同（12）›。"),
        (denying("Dr.", "Blue Heron", description="ignored", context=None), "‹dr.› Drew ‹BLUE HERON›"),
        (denying("Kestrel", deny_list_score=0.2, context=["project"]), "A kestrel. Project ‹Kestrel›"),
        (pattern("a", enabled=False), "a"),
    ],
)
def test_a_custom_recognizer(load, entry, marked):
    check_marked(marked, "OWN", load({"recognizers": [entry, denying("unused")]}))


def test_flags_can_make_letter_case_count(load):
    scanner = load({"global_regex_flags": 24, "recognizers": [pattern(r"E-\d+"), denying("Will")]})
    check_marked("‹E-1› e-1 ‹Will› will", "OWN", scanner)


def test_predefined_recognizers(load):
    passport = {"name": "Ours", "class_name": "UsPassportRecognizer", "context": ["Reisepass"]}
    off = {"name": "SpacyRecognizer", "type": "predefined", "enabled": False}
    entries = ["EmailRecognizer", {"name": "IpRecognizer"}, {"name": "NhsRecognizer"}, passport, off]
    scanner = load({"supported_countries": ["US"], "recognizers": entries})
    hits = found("ann@x.org 10.1.2.3, 943 476 5919, 912803457, Reisepass 912803456", scanner)
    assert hits == [("EMAIL_ADDRESS", "ann@x.org"), ("IP_ADDRESS", "10.1.2.3"), ("US_PASSPORT", "912803456")]


@pytest.mark.parametrize(
    ("name", "hit"),
    [("default_recognizers.yaml", ("IP_ADDRESS", "10.1.2.3")), ("example_recognizers.yaml", ("ZIP", "10115"))],
)
def test_presidio_s_own_files_load(load, name, hit):
    assert hit in found("10.1.2.3, zip 10115", load((PRESIDIO / name).read_text()))


def test_a_value_goes_out_masked_and_comes_back(load, serve, upstream, stream):
    load({"recognizers": [pattern(r"E-\d+"), {**denying("Kestrel"), "supported_entity": "PROJECT"}]})
    upstream.says(lambda seen: seen.last)
    answer = serve({**PII, "actions": {"PROJECT": "redact"}}).ask("E-12 is on Kestrel", stream)
    assert answer.content == "E-12 is on [REDACTED_PROJECT]"
    assert "E-12" not in upstream.seen[0].text


def test_a_pattern_that_backtracks_without_end_masks_its_candidate(load):
    scanner = load({"recognizers": [pattern(r"(?:a|aa|a{3})+(?<!a)")]})
    assert found(f"{'a' * 90} " * 50, scanner) == [("OWN", "a" * 90)] * 50


ATOMS = st.sampled_from(
    [r"\b", r"\w", r"\w+", r"\d{2}", "é", "a?", r"[^\W\d]", r"[\w-]", r"(?<!\d)", "(?=a)", r"(\d+)-\1"]
)


@given(st.lists(ATOMS, min_size=1, max_size=4).map("".join), st.text("aAé1- ", max_size=20))
def test_all_that_presidio_s_engine_matches_is_covered(source, text):
    source += "[a1é]"
    spans = Scanner([reader_for(source, 26, "OWN", lambda *_: True)]).scan(text).spans
    expected = {at for match in regex.finditer(source, text, 26) for at in range(*match.span())}
    assert {at for start, end, _ in spans for at in range(start, end)} >= expected


ENTRY = "recognizers:\n  - name: Own\n    supported_entity: OWN\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", ":1: must be a YAML mapping, with keys such as recognizers"),
        ("recognizers: []", ":1: recognizers: must not be empty"),
        (ENTRY + "    deny_list: [Quist", ":4: invalid YAML"),
        (ENTRY + "    deny_list: Quist\n", ":4: recognizers[0].deny_list: must be a list"),
        (ENTRY + "    denylist: [Quist]\n", ":4: recognizers[0].denylist: unknown key; did you mean 'deny_list'?"),
        (ENTRY, ":2: recognizers[0]: needs patterns, a deny_list or both"),
        (
            ENTRY + "    patterns:\n      - {regex: 'Quist(', score: 1}",
            ":5: recognizers[0].patterns[0].regex: is not a",
        ),
        (ENTRY + "    patterns:\n      - {regex: 'a*', score: 1}", ":5: recognizers[0].patterns[0].regex: can match"),
        (ENTRY + '    patterns:\n      - {regex: "\\ba", score: 1}', ":5: recognizers[0].patterns[0].regex: holds a"),
        (ENTRY + "    patterns:\n      - {regex: a, score: 2}", ":5: recognizers[0].patterns[0].score: must be less"),
        ("recognizers:\n  - {deny_list: [Quist]}", ":2: recognizers[0]: needs a supported_entity"),
        ("recognizers:\n  - IPRecogniser", ":2: recognizers[0]: unknown predefined recognizer 'IPRecogniser'; did"),
        ("recognizers:\n  - SpacyRecognizer", ":2: recognizers[0]: needs a model"),
        ("recognizers: [EmailRecognizer]\nglobal_regex_flags: 64", ":2: global_regex_flags: must be a sum"),
    ],
)
def test_a_wrong_file_stops_the_load_with_its_name_and_line(load, content, message):
    with pytest.raises(PolicyError, match=re.escape(f"recognizers.yaml{message}")) as error:
        load(content)
    assert "Quist" not in str(error.value)
