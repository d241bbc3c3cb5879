"""What a policy is told about its models. None of this needs one."""

import subprocess
import sys

import pytest

from handrail.cli import main
from handrail.models import catalog
from handrail.policy.loading import Source
from handrail.policy.problems import PolicyError


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (
            {"ner": {"en": "en_core_web_absent"}},
            "ner.en: the model 'en_core_web_absent' is not installed; run `handrail models install`",
        ),
        ({"ner": {"zh": "nobody/absent"}}, "run `handrail models install`"),
        ({"ner": {"en": "./absent"}}, "is neither a model's name nor a folder"),
        ({"ner": {"en": "."}}, "is no model: it has neither spaCy's config.cfg nor Hugging Face's config.json"),
        ({"ner": {"en": "Handrail-EN"}}, "did you mean 'handrail-en'?"),
        ({"ner": {"cn": "handrail-zh"}}, "unknown value 'cn'"),
        ({"entities": ["PERSON"]}, "needs a model to find PERSON; add ner:"),
        ({"entities": ["PERSONS"], "ner": {"en": "handrail-en"}}, "did you mean 'PERSON'?"),
        ({"entities": ["SECRET"], "ner": {"en": "handrail-en"}}, "has nothing for 'ner' to find"),
    ],
)
def test_a_mistake_is_a_load_error(write_policy, options, cause):
    with pytest.raises(PolicyError) as raised:
        Source(write_policy({"use": "pii", **options})).load()
    assert cause in str(raised.value)


def test_a_pattern_may_still_be_called_person(write_policy):
    assert Source(write_policy({"use": "pii", "entities": ["PERSON"], "patterns": {"PERSON": "Ann"}})).load().stages


@pytest.mark.parametrize(
    ("stage", "absent", "extra"),
    [
        ({"use": "pii", "ner": {"en": "handrail-en"}}, "onnxruntime", "ner"),
        ({"use": "pii", "ner": {"en": "dslim/bert-base-NER"}}, "torch", "torch"),
        ({"use": "prompt_injection", "model": "nobody/absent"}, "transformers", "torch"),
    ],
)
def test_without_its_extra_both_commands_name_it(write_policy, monkeypatch, capsys, stage, absent, extra):
    monkeypatch.setattr(catalog, "find_spec", lambda name: name != absent)
    for command in (["check"], ["models", "install"]):
        assert main([*command, str(write_policy(stage))]) == 1
        assert f"handrail[{extra}]" in capsys.readouterr().err


def test_a_folder_without_its_vocabulary_is_refused(write_policy, tmp_path):
    for name in ("config.json", "model.safetensors"):
        (tmp_path / name).touch()
    with pytest.raises(PolicyError, match="vocabulary"):
        Source(write_policy({"use": "pii", "ner": {"en": str(tmp_path)}})).load()


def test_a_policy_without_models_needs_none_of_their_libraries(write_policy, capsys):
    assert main(["models", "install", str(write_policy({"use": "pii"}))]) == 0
    assert "names no model" in capsys.readouterr().out
    libraries = {"onnxruntime", "torch", "transformers"}
    scan = f"import sys, handrail.cli; handrail.cli.main(['scan']); print({libraries} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", scan], input="ann@x.org", text=True).endswith("]set()\n")


def test_an_injection_classifier_is_local_unless_it_is_an_alias(write_policy):
    stage = {"use": "prompt_injection", "model": "nobody/absent"}
    assert Source(write_policy(stage, models={"nobody/absent": {}})).load().stages
    with pytest.raises(PolicyError, match="handrail models install"):
        Source(write_policy(stage)).load()
