import logging
from collections import defaultdict

import pytest
from pydantic import BaseModel

from handrail import Stage
from handrail.cli import main
from handrail.policy.loading import Source
from handrail.stages import STAGES
from handrail.testing import cases
from tests.formats.world import SAMPLES, name_model

FOLDER = SAMPLES / "1/policy"


@pytest.fixture
def load(monkeypatch):
    monkeypatch.setenv("CLOUD_KEY", "cloud")
    monkeypatch.delenv("TEAM", raising=False)
    return lambda path: Source(path, checks_machine=False).load()


def models_in(value):
    if isinstance(value, BaseModel):
        yield value
        value = vars(value)
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from models_in(each)


def test_the_samples_use_every_key(load):
    policies = list(map(load, SAMPLES.glob("*/policy/*.policy.yaml")))
    files = list(map(cases.load, SAMPLES.glob("*/policy/*.test.yaml")))
    used = defaultdict(set, {kind: set() for kind in STAGES.values()})
    for model in models_in([files, *([each.options, list(each.stages)] for each in policies)]):
        used[type(model)] |= model.model_fields_set
    # What all stages take need be shown on only one.
    shared = {key for kind in STAGES.values() for key in used[kind] if key in Stage.model_fields}
    unused = {
        kind: kind.model_fields.keys() - keys - (shared if issubclass(kind, Stage) else set())
        for kind, keys in used.items()
    }
    assert {kind.__name__: keys for kind, keys in unused.items() if keys} == {}


def test_values_are_read_as_they_were(load):
    options = load(FOLDER / "every-key.policy.yaml").options
    local, cloud = options.upstreams.values()
    durations = (local.connect_timeout, local.idle_timeout, local.breaker.cooldown, local.timeout, options.sessions.ttl)
    assert durations == (9.5, 90, 120, 3600, 7 * 86400)
    assert (options.max_body, options.max_buffered) == (512 << 10, 1 << 30)
    assert (cloud.api_key, cloud.headers) == ("cloud", {"x-team": "support", "x-literal": "${NOT_A_VARIABLE}"})
    assert options.audit.path == str(FOLDER / "audit.jsonl")


def test_the_policy_passes_its_test_file(capsys, monkeypatch):
    monkeypatch.setattr(logging.getLogger("handrail"), "handlers", [])  # The command adds one.
    with name_model("Nadia Okafor"):
        status = main(["test", str(FOLDER)])
    printed = capsys.readouterr().out
    assert (status, printed.splitlines()[-1]) == (0, "13 passed"), printed
