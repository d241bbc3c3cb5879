"""Odd policies, and what their author is told."""

import pytest

from handrail.policy.loading import Source
from handrail.policy.problems import PolicyError

HALF = r"has a \u escape that is only half of a character"
TOO_DEEP = "is not a valid template: it is nested too deeply to be compiled"


@pytest.mark.parametrize(
    ("stage", "cause"),
    [
        (r'{use: respond, text: "\U7fffffff"}', "invalid YAML: an escape or a version is out of range"),
        (r'{use: respond, text: "\Uffffffff"}', "invalid YAML: an escape or a version is out of range"),
        (f"{{use: pii, ner: {{en: {'a' * 300}}}}}", "cannot be looked for as a folder: File name too long"),
        ("{use: prompt, system: '{{" + "(" * 400 + "'}", TOO_DEEP),
        ("{use: prompt, system: '" + "{% for a in [] %}" * 30 + "{% endfor %}" * 30 + "'}", TOO_DEEP),
        (r'{use: pii, entities: ["\ud83d"]}', HALF),
        (r'{use: pii, "\ude00": a}', HALF),
    ],
    ids=["past Unicode", "past a C int", "long name", "brackets", "loops", "half in a value", "half in a key"],
)
def test_a_librarys_own_failure_becomes_a_cause_with_its_line(stage, cause):
    with pytest.raises(PolicyError) as refusal:
        Source(checks_machine=False).parse(f"version: 1\nstages:\n  - {stage}\n".encode())
    assert [(problem.line, problem.cause) for problem in refusal.value.problems] == [(3, cause)]


def test_two_escapes_make_one_character_as_in_json():
    (stage,) = Source().parse(rb'{version: 1, stages: [{use: respond, text: "\ud83c\udf89"}]}').stages
    assert stage.text == "🎉"
