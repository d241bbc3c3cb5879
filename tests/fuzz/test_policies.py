"""Policies are only loaded here, and never prepared or served."""

import json
import re
from pathlib import Path

import pytest
import yaml

from handrail.policy.loading import Source
from handrail.policy.problems import PolicyError
from handrail.policy.user_stages import UserStages
from tests.fuzz.engine import fuzz
from tests.fuzz.mutations import ODD_BYTES, ODD_VALUES, Mutator, garbled, places, replaced

FOLDER = Path(__file__).parents[2] / "policies"
RUNS_SOMETHING = re.compile(rb"use: (?:mcp|shell|\w+:)")
FILES = [text for path in sorted(FOLDER.glob("*.yaml")) if not RUNS_SOMETHING.search(text := path.read_bytes())]
SOURCE = Source(FOLDER / "fuzzed.yaml", checks_machine=False)
VARIABLES = set(re.findall(r"\$\{(\w+)\}", b"".join(FILES).decode()))
FLEET = {
    "version": 1,
    "store": "redis://127.0.0.1:1/0",
    "secret": "only for this test, really",
    "max_body": "1MB",
    "keys": [{"name": "a", "key": "only for this test"}],
    "passthrough": ["GET /v1/files/*"],
    "allowed_origins": ["http://localhost:1"],
    "prices": {"m": {"input": 1, "output": 2}},
    "upstreams": {"main": {"urls": ["http://127.0.0.1:1/v1"], "headers": {"a": "b"}}},
    "models": {"m": {"upstream": "main", "set": {"top_k": 1}}},
    "stages": [{"use": "response_filter", "terms": ["a"], "patterns": ["b+"]}, {"use": "budget", "cost": 1}],
}
SAMPLES = [*map(yaml.safe_load, FILES), FLEET]
ODD_TEXTS = [
    *("${", "${A:-", "${é}", "{{", "{{ a.b( }}", "{% for %}", "(", "a{9999}", "(?P<", "\\", "*", "[z-a]", "a\x00/b"),
    *("9" * 5000, "nan", "inf", "1e99", "-1s", "٣", "(" * 600, "1/0 > 0", "x.matches('(')", "{{ 1/0 }}", "a/" * 3000),
    *("http://[", "http://a:b", "redis://[", "redis://a:99999/x", "a\ud83d/b", {"$ref": "#"}, {"$ref": "#/a"}),
    *({"pattern": "("}, {"$schema": 1}, {"\ud83d": "a"}, {"<<": 1}, {"$id": "http://["}, {"$ref": "http://["}),
]
YAML_TOKENS = [
    *(b"&a ", b"*a", b"<<: ", b"? ", b"- ", b"! ", b"!!int ", b"!!set ", b"!%ff ", b"---\n", b"%YAML 9.9\n", b"|9\n"),
    *(b'"\\U7fffffff"', b'"\\Uffffffff"', b'"\\ud83d"', b'"\\0"', b"${", b"\xff\xfe", b" #", *ODD_BYTES),
]
CODE_TOKENS = [
    *(
        b"(",
        b")",
        b"'",
        b'"',
        b"r'",
        b"b'",
        b"'''",
        b"\\",
        b"\\u",
        b"\\xff",
        b".",
        b"|",
        b"{{",
        b"}}",
        b"{%",
        b"%}",
        b"[",
    ),
    *(b" in ", b" == ", b" && ", b"route == 'x'", b".matches(", b"\n", b"\x00", b"\xed\xa0\xbd", b"//", b"#", b"(?i)"),
    *(b"(" * 400, b"-" * 2000, b"9" * 5000, b"{% if a %}" * 120, b"{% for a in b %}", b"{% endfor %}", b"|a" * 400),
]
# A stage for each of the small languages that a policy holds.
LANGUAGES = [
    {"use": "respond", "text": "a", "when": "route in ['chat', \"messages\"] && headers['a'].matches(r'^\\d+')"},
    {"use": "prompt", "system": "{% for a in metadata.b %}{{ a | default('c') }}{% endfor %} {{ 1 + 2 }}"},
    {"use": "response_filter", "terms": ["a b"], "patterns": [r"(?i)\b[a-c]{2,5}(x|\pL)+$"]},
    {"use": "pii", "patterns": {"OURS": r"E-\d{6}"}, "allow": ["a@b.example"]},
    {"use": "validate", "response": {"properties": {"a": {"pattern": "^a+", "$ref": "#/$defs/b"}}, "$defs": {"b": {}}}},
    {"use": "tool_rules", "rules": [{"tools": ["a[bc]*"], "when": "args.a > 1.5 || tool == 'b'"}]},
]


def options_in(schema):
    """So that mutation knows the keys which no shipped policy has."""
    models = [schema, *schema["$defs"].values()]
    fields = (field for model in models for field in model.get("properties", {}).items())
    return [{name: about.get("default", "1")} for name, about in fields if name != "use"]


SCHEMA = json.loads((FOLDER / "schema.json").read_text())
MUTATE = Mutator([SAMPLES, options_in(SCHEMA)], ODD_VALUES + ODD_TEXTS)


def check_policy(given):
    content = given if isinstance(given, bytes) else yaml.safe_dump(given, sort_keys=False).encode()
    try:
        policy = SOURCE.parse(content)
    except PolicyError as error:
        assert error.problems
        for problem in error.problems:
            assert problem.cause.strip() and problem.line >= 1
            assert not problem.cause.startswith("could not be checked"), problem.cause  # A validator crashed.
        return
    # No stage may be lost on the way.
    assert len(policy.stages) == len(yaml.load(content, yaml.BaseLoader).get("stages") or ())


@pytest.fixture(autouse=True)
def surroundings(monkeypatch):
    def refuse(*_):
        raise ValueError("is not imported here")

    monkeypatch.setattr(UserStages, "_load", refuse)  # A mutation can turn any `use` into the name of a module.
    for name in VARIABLES:
        monkeypatch.setenv(name, f"{name}, only for this test, really")


def test_the_samples_are_valid():
    for sample in [*SAMPLES, *({"version": 1, "stages": [stage]} for stage in LANGUAGES)]:
        assert len(SOURCE.parse(yaml.safe_dump(sample).encode()).stages) == len(sample["stages"])


def test_a_policy_loads_or_is_refused_with_a_cause():
    def make(random):
        if random.random() < 0.25:
            return (garbled(random, random.choice(FILES), YAML_TOKENS),)
        return (MUTATE(random, random.choice(SAMPLES)),)

    fuzz(make, check_policy, cases=200)


def test_so_does_one_with_a_garbled_condition_template_pattern_or_address():
    def make(random):
        policy = random.choice([FLEET, *({"version": 1, "stages": [stage]} for stage in LANGUAGES)])
        path, text = random.choice([each for each in places(policy) if type(each[1]) is str and each[0][-1] != "use"])
        data = garbled(random, text.encode(), CODE_TOKENS)
        return (replaced(policy, path, data.decode(errors="surrogateescape")),)

    fuzz(make, check_policy, cases=200)
