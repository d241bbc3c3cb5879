"""Claude Code. The `env` in its settings overrides the environment, and `--settings` overrides those."""

import json
from collections.abc import Mapping
from pathlib import Path

from handrail.cli import CommandError
from handrail.cli.launch.plan import Plan, Provider, merged, parsed, read_settings
from handrail.dialects.parts import mapping
from handrail.jsonio import Json

_OTHER_CLOUDS = ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD")
_PINNED = ("ANTHROPIC_BASE_URL", "NO_PROXY", "no_proxy")


def provider_in(env: Mapping[str, str]) -> Provider:
    """The provider that Anthropic's clients use in this environment."""
    base = env.get("ANTHROPIC_BASE_URL") or "https://api.anthropic.com"
    headers = [line.partition(":")[0].strip() for line in env.get("ANTHROPIC_CUSTOM_HEADERS", "").splitlines()]
    return Provider(base.rstrip("/").removesuffix("/v1") + "/v1", headers)


def point(plan: Plan) -> None:
    at, option = [(None, ""), *plan.options("--settings")][-1]
    is_file = bool(option) and not option.lstrip().startswith("{")
    if is_file and not Path(option).exists():
        raise CommandError(f"--settings: there is no file {option}.")
    own = read_settings(Path(option), json.loads) if is_file else parsed(option, json.loads, "--settings")
    env = {**plan.given, **{name: str(value) for name, value in mapping(merged(*_files(plan), own).get("env")).items()}}
    for name in (f"CLAUDE_CODE_USE_{each}" for each in _OTHER_CLOUDS):
        if env.get(name, "").lower() in ("1", "true", "yes", "on"):
            raise CommandError(f"With {name}, Claude Code would go round Handrail. Unset it.")
    plan.prefer("anthropic", provider_in(env))

    settings = json.dumps(merged(own, {"env": {name: plan.env[name] for name in _PINNED}}))
    value = plan.private_file(settings) if is_file else settings  # Other users can read a command line.
    if at is None:
        plan.arguments[:0] = ["--settings", value]
    else:
        plan.arguments[at] = plan.arguments[at].removesuffix(option) + value


def _files(plan: Plan) -> list[dict[str, Json]]:
    files = {
        "user": plan.folder("CLAUDE_CONFIG_DIR", ".claude") / "settings.json",
        "project": Path(".claude/settings.json"),
        "local": Path(".claude/settings.local.json"),
    }
    sources = [",".join(files), *(value for _, value in plan.options("--setting-sources"))][-1]
    return [read_settings(path, json.loads) for name, path in files.items() if name in sources]
