"""What `handrail run` gives each client, and where it would send its requests. Nothing here is started."""

import json
import shlex
from pathlib import Path

import pytest

from handrail.cli import CommandError
from handrail.cli.launch.clients import plan_for

URL = "http://127.0.0.1:1"
OURS = ["-c", f'openai_base_url="{URL}/v1"']


@pytest.fixture
def plan(tmp_path, monkeypatch):
    (tmp_path / "project/.git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")

    def plan(line, files=None, **env):
        for name, text in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return plan_for(shlex.split(line), {"HOME": str(tmp_path), **env}, URL)

    return plan


def first_url(plan):
    return next(iter(plan.providers.values())).url


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("codex", "exec 'Fix it'"),
        ("/opt/bin/codex", ""),
        ("npx -y @openai/codex@latest", "exec"),
        ("npx -p @openai/codex codex", ""),
        ("npm exec @openai/codex --", "exec"),
        ("env A=x/codex timeout 60 node lib/codex.js", "-- -c"),
        ("codex -c a=1 exec resume --config b=2", "--last"),
        ("codex exec -cb=2", "task"),
    ],
)
def test_codex_is_given_the_address_where_it_counts(plan, before, after):
    assert plan(f"{before} {after}").words == [*shlex.split(before), *OURS, *shlex.split(after)]


@pytest.mark.parametrize("line", ["python agent.py codex", "git log claude", "env A=1 python agent.py", "my-codex"])
def test_other_commands_keep_their_words(plan, line):
    assert plan(line).words == shlex.split(line)


def test_each_client_goes_to_its_own_provider_by_default(plan):
    assert first_url(plan("claude")) == "https://api.anthropic.com/v1"
    assert first_url(plan("codex")) == "https://api.openai.com/v1"
    assert "chatgpt" in plan("codex").providers
    assert "chatgpt" not in plan("codex", OPENAI_BASE_URL="http://localhost:2/v1").providers


def test_a_base_url_after_env_is_followed_and_replaced(plan):
    made = plan("env OPENAI_BASE_URL=http://localhost:2/v1 python", OPENAI_BASE_URL="http://localhost:3/v1")
    assert (first_url(made), made.words[1]) == ("http://localhost:2/v1", f"OPENAI_BASE_URL={URL}/v1")


@pytest.mark.parametrize(
    ("given", "expected"), [("", "127.0.0.1,localhost"), (".lan", ".lan,127.0.0.1,localhost"), ("*", "*")]
)
def test_loopback_is_exempt_from_web_proxies(plan, given, expected):
    env = plan("python", NO_PROXY=given).env
    assert env["NO_PROXY"] == env["no_proxy"] == expected


def test_codexs_own_provider_is_followed_and_redirected(plan):
    config = '\ufeff[model_providers.a]\r\nbase_url = "http://localhost:2/v1"\r\nquery_params.api-version = "7"\r\n'
    made = plan("codex -p work", {".codex/config.toml": config, ".codex/work.config.toml": 'model_provider = "a"'})
    assert first_url(made) == "http://localhost:2/v1?api-version=7"
    assert f'model_providers.a.base_url="{URL}/v1"' in made.words


def test_claude_codes_own_settings_stay_and_off_the_command_line(plan):
    own = {"env": {"ANTHROPIC_BASE_URL": "http://localhost:2", "TOKEN": "private"}, "model": "m"}
    made = plan("claude --settings=own.json -p hi", {"project/own.json": json.dumps(own)})
    with made.files:
        settings = json.loads(Path(made.words[1].removeprefix("--settings=")).read_text())
    assert (settings["model"], settings["env"]["TOKEN"], settings["env"]["ANTHROPIC_BASE_URL"]) == ("m", "private", URL)
    assert (first_url(made), made.words[2:]) == ("http://localhost:2/v1", ["-p", "hi"])


def test_opencode_keeps_only_the_providers_that_are_redirected(plan):
    config = '{ // Mine.\n"provider": {"p": {"options": {"baseURL": "http://{env:BOX}/v1",},}, "google": {}}}'
    files = {"project/opencode.jsonc": config, ".local/share/opencode/auth.json": '{"openai": {"type": "oauth"}}'}
    made = plan("opencode", files, BOX="localhost:2", ANTHROPIC_API_KEY="k", OPENCODE_CONFIG_CONTENT='{"theme": "t"}')
    content = json.loads(made.env["OPENCODE_CONFIG_CONTENT"])
    assert (content["theme"], content["enabled_providers"]) == ("t", ["p", "anthropic", "opencode"])
    assert {each["options"]["baseURL"] for each in content["provider"].values()} == {f"{URL}/v1"}
    assert first_url(made) == "http://localhost:2/v1"


@pytest.mark.parametrize(
    ("line", "files", "cause"),
    [
        ("codex --oss", {}, "With --oss"),
        ("codex -c model_provider=ollama", {}, "provider 'ollama'"),
        ("codex", {".codex/config.toml": "model ="}, "config.toml cannot be read"),
        ("claude", {".claude/settings.json": '{"env": {"CLAUDE_CODE_USE_BEDROCK": 1}}'}, "CLAUDE_CODE_USE_BEDROCK"),
        ("claude --settings gone.json", {}, "no file gone.json"),
        ("opencode run -m google/gemini hi", {}, "provider 'google'"),
    ],
)
def test_a_client_that_might_go_round_the_proxy_is_not_started(plan, line, files, cause):
    with pytest.raises(CommandError, match=cause):
        plan(line, files)
