"""What users get besides the code: the wheel, the policies, the Compose files and the docs."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import jsonschema
import pytest
import yaml

from handrail.policy import schema
from handrail.policy.loading import DEFAULT_POLICY, Source
from handrail.stages.registry import STAGES

ROOT = Path(__file__).parent.parent
POLICIES = [*sorted(ROOT.glob("policies/*.yaml")), ROOT / "deploy/policy/policy.yaml", DEFAULT_POLICY]
PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}


@pytest.fixture(autouse=True)
def variables(monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "HANDRAIL_SECRET", "HANDRAIL_ADMIN_KEY", "SUPPORT_KEY"):
        monkeypatch.setenv(name, "for tests")


@pytest.mark.parametrize("path", POLICIES, ids=lambda path: path.name)
def test_policies_load_and_fit_the_schema(path):
    assert Source(path).load().stages
    jsonschema.validate(yaml.safe_load(path.read_text()), schema.json_schema())


def test_the_schema_file_is_current():
    assert json.loads((ROOT / "policies/schema.json").read_text()) == schema.json_schema(), "run: make schema"


def test_the_docs_policies_load():
    examples = [block for text in PAGES.values() for block in re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)]
    assert len(examples) > 5
    for example in examples:
        heading = "" if example.startswith("version") else "version: 1\n" + "stages:\n" * example.startswith("- use")
        Source().parse((heading + example).encode())


def test_every_option_and_metric_is_in_the_docs(serve):
    reference = PAGES["policy.md"] + PAGES["stages.md"] + PAGES["tools.md"]
    models = [schema.PolicyFile, schema.UpstreamOptions, schema.AliasOptions, schema.KeyOptions, schema.SessionOptions]
    assert [
        key for model in [*models, *STAGES.values()] for key in model.model_fields if f"`{key}`" not in reference
    ] == []
    metrics = re.findall(r"# TYPE (handrail_\w+)", serve().http.get("/metrics").text)
    assert [name for name in metrics if name not in PAGES["api.md"] and not name.endswith("_created")] == []


def test_compose_names_files_that_exist():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    mounted = [each.split(":")[0] for service in services.values() for each in service["volumes"] if each[0] == "."]
    copied = re.findall(r"^COPY (?!--)(.*) \S+$", (ROOT / "deploy/Dockerfile").read_text(), re.MULTILINE)
    for name in [services["handrail"]["build"]["dockerfile"], *mounted, *" ".join(copied).split()]:
        assert (ROOT / name).exists(), name


def test_the_wheel_serves_on_its_own(tmp_path, spawn, on_redis, write_policy, monkeypatch):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    where = subprocess.check_output([sys.executable, "-c", "import handrail; print(handrail.__file__)"], text=True)
    assert where.startswith(f"{tmp_path}{os.sep}")
    assert "EMAIL_ADDRESS" in spawn().ask("ann@x.org").content
    assert spawn("--policy", write_policy({"use": "pii"}, **on_redis)).ask("ann@x.org").content == "ok"
