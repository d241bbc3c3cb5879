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
from handrail.testing import Gateway, Say, tool_use, user
from tests.support.executors import run
from tests.support.gateway import eventually
from tests.support.guides import FOLLOWED, PAGES, blocks_in
from tests.support.redis_server import free_port

ROOT = Path(__file__).parent.parent
POLICIES = [*sorted(ROOT.glob("policies/*.yaml")), ROOT / "deploy/policy/policy.yaml", DEFAULT_POLICY]
NOT_FOLLOWED = [text for page, text in PAGES.items() if page not in FOLLOWED]


@pytest.fixture(autouse=True)
def variables(monkeypatch):
    for name in (
        "OPENAI_API_KEY",
        "ANTHROPIC_API_KEY",
        "AZURE_OPENAI_API_KEY",
        "GEMINI_API_KEY",
        "OPENROUTER_API_KEY",
        "ANN_KEY",
        "FINANCE_KEY",
        "ON_CALL_KEY",
        "HANDRAIL_SECRET",
        "HANDRAIL_ADMIN_KEY",
        "SUPPORT_KEY",
        "WEBHOOK_SECRET",
        "WIKI_TOKEN",
        "REDIS_PASSWORD",
    ):
        monkeypatch.setenv(name, f"{name} for tests")


@pytest.fixture(scope="module")
def validator():
    """Shared, since checking the schema itself costs far more than checking a policy."""
    document = schema.json_schema()
    jsonschema.Draft202012Validator.check_schema(document)
    return jsonschema.Draft202012Validator(document)


@pytest.mark.parametrize("path", POLICIES, ids=lambda path: path.name)
def test_policies_load_and_fit_the_schema(path, validator):
    assert Source(path, checks_machine=False).load().stages
    validator.validate(yaml.safe_load(path.read_text()))


def test_the_schema_file_is_current():
    assert json.loads((ROOT / "policies/schema.json").read_text()) == schema.json_schema(), "run: make schema"


@pytest.fixture
def examples(tmp_path, monkeypatch):
    """A folder with each example whose first line names a file."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "handbook").mkdir()
    for text in NOT_FOLLOWED:
        for block, name in re.findall(r"```\w+\n(# (\S+\.(?:py|yaml))\n.*?)```", text, re.DOTALL):
            (tmp_path / name).write_text(block)
    return tmp_path


def test_the_docs_policies_load_and_serve(examples):
    blocks = [block for text in NOT_FOLLOWED for block in blocks_in(text, "yaml")]
    policies = [block for block in blocks if ".test.yaml" not in block]
    assert len(policies) > 20
    for example in policies:
        heading = "" if "version: 1" in example else "version: 1\n" + "stages:\n" * example.startswith("- use")
        (path := examples / "example.yaml").write_text(heading + example)
        if "ner:" in example or "upstreams:" in example:
            assert Source(path, checks_machine=False).load().stage_sets
        if "ner:" in example:  # tests/models serves these.
            continue
        policy = yaml.safe_load(heading + example)
        if "upstreams" in policy:  # What is served names no real provider.
            for upstream in policy["upstreams"].values():
                upstream.pop("urls", None)
                upstream["url"] = "http://127.0.0.1:9/v1"
            path.write_text(yaml.safe_dump(policy))
        with Gateway(path) as gateway:
            gateway.model.says(lambda seen: "gpt-4o" if "Small talk" in seen.text else '{"topic": "billing"}')
            answer = gateway.ask("Hello.", model=next(iter(policy.get("models", ())), "gpt-4o-mini"))
        assert (answer.status, answer.failures) == (200, []), example


def test_the_docs_tests_pass(examples):
    for command in (["handrail", "test", "."], ["pytest", "-p", "no:langsmith_plugin"]):
        done = subprocess.run([sys.executable, "-m", *command], cwd=examples, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_docs_other_stages_do_what_they_say(examples):
    (examples / "shout.yaml").write_text("version: 1\nstages:\n- use: shout:shout")
    with Gateway(examples / "shout.yaml") as shout, Gateway(examples / "experts.yaml") as experts:
        assert shout.ask("Hello.").text == "OK"
        experts.ask("Hello.", metadata={"level": "expert"})
        assert experts.model.seen[0].system == "Be technical."
        assert "too long" in experts.ask([user("Hello.")] * 51).text


def test_the_example_webhook_service(spawn, monkeypatch, upstream):
    monkeypatch.setenv("WEBHOOK_PORT", str(free_port()))
    with subprocess.Popen([sys.executable, ROOT / "policies/webhook_service.py"]) as service:
        try:
            gateway = spawn("--policy", ROOT / "policies/webhook.yaml", "--upstream", upstream.url)
            upstream.says(Say(calls=[tool_use("delete_file")]), "Acme archived it.")
            eventually(lambda: gateway.post("I need legal advice.").is_success)
            assert gateway.ask("I need legal advice.").content == "I cannot give legal advice."
            assert gateway.ask("Delete it.", True).content == "ACME® archived it."
            monkeypatch.setenv("WEBHOOK_SECRET", "another")
            assert "answered 401" in spawn("--policy", ROOT / "policies/webhook.yaml").post("Hello.").text
        finally:
            service.terminate()


def test_the_example_mcp_server_and_shell(spawn, monkeypatch, upstream):
    monkeypatch.setenv("PYTHON_WITH_MCP", sys.executable)
    mcp, shell = (
        spawn("--policy", ROOT / f"policies/{name}.yaml", "--upstream", upstream.url)
        for name in ("mcp", "sandboxed-shell")
    )
    assert run(mcp, upstream, "current_time").endswith("+08:00")
    assert run(shell, upstream, "shell", command="ls") == "output"


def test_the_langchain_page_names_all_of_its_middleware():
    from langchain.agents import middleware

    names = [
        name
        for name in middleware.__all__
        if name.endswith(("Middleware", "Emulator")) or name.startswith(("before_", "after_", "wrap_"))
    ]
    assert [name for name in names if f"`{name}`" not in PAGES["docs/guides/langchain.md"]] == []


def test_compose_names_files_that_exist():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    mounted = [each.split(":")[0] for service in services.values() for each in service["volumes"] if each[0] == "."]
    copied = re.findall(r"^COPY (?!--)(.*) \S+$", (ROOT / "deploy/Dockerfile").read_text(), re.MULTILINE)
    for name in [services["handrail"]["build"]["dockerfile"], *mounted, *" ".join(copied).split()]:
        assert (ROOT / name).exists(), name


@pytest.mark.slow
def test_the_wheel_serves_on_its_own(tmp_path, spawn, on_redis, write_policy, monkeypatch):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    where = subprocess.check_output([sys.executable, "-c", "import handrail; print(handrail.__file__)"], text=True)
    assert where.startswith(f"{tmp_path}{os.sep}")
    assert "EMAIL_ADDRESS" in spawn().ask("ann@x.org").content
    assert spawn("--policy", write_policy({"use": "pii"}, **on_redis)).ask("ann@x.org").content == "ok"
