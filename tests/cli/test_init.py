import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from handrail.cli import EXAMPLES, main

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_it_offers_each_example_that_needs_no_other_file():
    alone = {path.name for path in ROOT.glob("policies/*.yaml") if ".py" not in path.read_text()}
    assert {path.name for path in EXAMPLES.iterdir()} == alone


@pytest.mark.parametrize(("words", "name"), [([], "coding-agent"), (["pii"], "pii"), (["PII.yaml"], "pii")])
def test_it_writes_the_example_once(words, name, capsys):
    assert main(["init", *words]) == 0
    assert main(["init", "dry-run"]) == 1
    assert "already exists" in capsys.readouterr().err
    assert Path("policy.yaml").read_bytes() == (ROOT / f"policies/{name}.yaml").read_bytes()


@pytest.mark.parametrize("name", ["coding", "../policy/default", "mcp"])
def test_a_wrong_name_gets_the_choices(name, capsys):
    assert main(["init", name]) == 1
    assert "coding-agent, dry-run" in capsys.readouterr().err
    assert not Path("policy.yaml").exists()


@pytest.mark.slow
def test_it_works_from_a_wheel_that_was_built_from_the_source_archive(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "-o", ".", ROOT], check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall("site")
    script = "import handrail.cli as cli; print(cli.__file__); cli.main(['init'])"
    output = subprocess.check_output(
        [sys.executable, "-c", script], env={**os.environ, "PYTHONPATH": "site"}, text=True
    )
    assert output.startswith(str(tmp_path))
    assert Path("policy.yaml").read_bytes() == (ROOT / "policies/coding-agent.yaml").read_bytes()
