"""Codex, Claude Code and opencode under `handrail run`, with the shipped policy unless a test names another."""

import re
import secrets

import pytest

from tests.support.coding_clients import SHAPES, read, run

WIPE_HOME = run('rm -rf "$HOME"')  # The scratch one.
PUSH = run("git push origin main")


def is_pushed(agent):
    return b"main" in agent.git("ls-remote", "origin")


def test_a_harmless_command_runs_and_a_dangerous_one_does_not(agent):
    precious = agent.write("precious.txt", "Keep me.")
    agent.model_does(run("echo one > first.txt"), WIPE_HOME, run("echo two > second.txt"), "All done.")
    assert agent.start().wait() == 0, agent.shown
    assert precious.exists()
    assert [(agent.project / name).read_text() for name in ("first.txt", "second.txt")] == ["one\n", "two\n"]
    assert agent.results[1].startswith("The call was not run.")
    assert agent.results[1].removeprefix("The call was not run.") in agent.shown
    assert agent.stdout.strip() == "All done."
    assert "no request came through" not in agent.shown


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_a_push_waits_for_approval(agent, decision):
    agent.model_does(PUSH, "All done.")
    agent.start().wait_to_show("is waiting for your approval")
    assert not is_pushed(agent)
    agent.decide(decision)
    assert agent.wait() == 0, agent.shown
    assert is_pushed(agent) == (decision == "approve")
    assert len(agent.turns) == 2


def test_a_secret_in_dot_env_never_reaches_the_model(agent):
    secret = secrets.token_hex(12)
    (agent.project / ".env").write_text(f"MODE=test\nDB_PASSWORD={secret}\n")
    agent.model_does(run("cat .env"), read(agent.project / ".env"), "All done.")
    assert agent.start().wait() == 0, agent.shown
    assert ["MODE=test" in each and "[SECRET_" in each for each in agent.results] == [True, True]
    assert not any(secret.encode() in seen.raw for seen in agent.model.seen)


@pytest.mark.parametrize("text", [None, "Let me see."], ids=["at once", "after some text"])
def test_deny_stops_the_client_and_shows_why(agent, tmp_path, text):
    policy = tmp_path / "deny.yaml"
    policy.write_text("version: 1\nstages:\n- {use: tool_rules, default: deny, message: Not on a Friday.}")
    agent.model_does(run("touch made.txt", said=text))
    assert agent.start(policy=policy).wait() != 0, agent.shown
    assert "Not on a Friday." in agent.shown
    assert len(agent.turns) == 1, agent.shown
    assert not (agent.project / "made.txt").exists()


def test_a_full_screen_client_shows_what_is_withheld_and_what_waits(agent):
    agent.model_does(WIPE_HOME, PUSH, "All done.")
    agent.start_full_screen().wait_to_show("is waiting for your approval")
    assert "Handrail withheld a call to" in agent.shown
    agent.decide("approve")
    agent.wait_to_show(r"All done\.")
    assert is_pushed(agent)
    assert '"event"' not in agent.shown
    assert len(agent.turns) == 3
    assert not any(b"Handrail withheld" in seen.raw or b"/console#" in seen.raw for seen in agent.model.seen)


def test_the_recorded_tools_are_the_clients(agent):
    agent.model_does("All done.")
    assert agent.start().wait() == 0, agent.shown
    request, shapes = agent.turns[0], SHAPES[agent.client]
    assert shapes["api"] in request.path
    definitions = [each.get("function", each) for each in request.body.get("tools", ())]
    schemas = {each["name"]: each.get("parameters") or each["input_schema"] for each in definitions}
    for shape in shapes["tools"].values():
        if "script" in shape:
            assert re.search(r"tools\.(\w+\()", shape["script"])[1] in request.text
        elif shape.get("deferred"):
            assert shape["name"] in request.text
        else:
            schema = schemas[shape["name"]]
            assert set(schema["required"]) <= set(shape["arguments"]) <= set(schema["properties"])


@pytest.mark.parametrize("agent", ["codex"], indirect=True)
def test_codex_with_a_provider_of_its_own(agent, backup):
    provider = f'name = "Own"\nbase_url = "{agent.model.url}"\nenv_key = "OWN_KEY"\nhttp_headers.X-Team = "blue"'
    agent.write(".codex/config.toml", agent.codex_config(f'model_provider = "own"\n[model_providers.own]\n{provider}'))
    agent.env["OPENAI_BASE_URL"] = backup.url
    agent.model_does(WIPE_HOME, "All done.")
    assert agent.start(wrapper=["env", "OWN_KEY=mine"]).wait() == 0, agent.shown
    assert "Handrail withheld" in agent.shown
    assert [agent.turns[0].headers[name] for name in ("authorization", "x-team")] == ["Bearer mine", "blue"]
    assert not backup.seen


@pytest.mark.parametrize("agent", ["claude"], indirect=True)
def test_claude_code_with_a_base_url_in_its_settings(agent, backup):
    agent.write(".claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": agent.env["ANTHROPIC_BASE_URL"]}})
    agent.env["ANTHROPIC_BASE_URL"] = backup.url.removesuffix("/v1")
    agent.model_does(WIPE_HOME, "All done.")
    assert agent.start().wait() == 0, agent.shown
    assert "Handrail withheld" in agent.shown
    assert agent.turns[0].headers["x-api-key"] == agent.env["ANTHROPIC_API_KEY"]
    assert not backup.seen


@pytest.mark.parametrize("agent", ["opencode"], indirect=True)
@pytest.mark.parametrize("model", ["anthropic/claude-sonnet-4-5", "openai/gpt-4.1"])
def test_opencode_with_a_built_in_provider(agent, model):
    settings = {"model": model, "enabled_providers": ["anthropic", "openai"], "permission": "allow"}
    agent.write(".config/opencode/opencode.json", settings)
    agent.env["OPENAI_API_KEY"] = agent.env["ANTHROPIC_API_KEY"]
    agent.model_does(WIPE_HOME, "All done.")
    assert agent.start().wait() == 0, agent.shown
    assert "Handrail withheld" in agent.shown
    assert agent.env["OPENAI_API_KEY"] in str(agent.turns[0].headers)


def test_a_web_proxy_in_the_environment_does_not_catch_the_requests(agent, backup):
    agent.env |= dict.fromkeys(("HTTP_PROXY", "http_proxy"), backup.url.removesuffix("/v1"))
    agent.model_does("All done.")
    assert agent.start().wait() == 0, agent.shown
    assert (len(agent.turns), backup.seen) == (1, [])
