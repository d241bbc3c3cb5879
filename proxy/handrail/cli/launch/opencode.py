"""opencode. A variable overrides its files: it redirects each provider that we can guard, and hides the rest."""

import json
import re
from pathlib import Path

from handrail.cli import CommandError
from handrail.cli.launch.plan import PROVIDER_HEADER, Plan, Provider, merged, parsed, read_settings
from handrail.dialects.parts import mapping, sequence, string
from handrail.jsonio import Json

_CONTENT = "OPENCODE_CONFIG_CONTENT"
_FILES = ("opencode.json", "opencode.jsonc")
_BUILT_IN = {"opencode": "https://opencode.ai/zen/v1", "openrouter": "https://openrouter.ai/api/v1"}
_STRING = r'("(?:[^"\\]|\\.)*")'


def point(plan: Plan) -> None:
    inline = parsed(plan.given.get(_CONTENT, ""), _loads, _CONTENT)
    config = merged(*(read_settings(path, _loads) for path in _paths(plan)), inline)
    own = mapping(config.get("provider"))
    logins = read_settings(plan.folder("XDG_DATA_HOME", ".local/share") / "opencode/auth.json", json.loads)
    known = {name: each.url for name, each in plan.providers.items()} | _BUILT_IN
    redirected = {}
    for name in dict.fromkeys([*own, *known]):
        entry, login = mapping(own.get(name)), mapping(logins.get(name))
        options = mapping(entry.get("options"))
        url = _filled(string(options.get("baseURL") or entry.get("api")), plan, known) or known.get(name)
        is_set_up = name in own or login or plan.given.get(f"{name.upper()}_API_KEY") or name == "opencode"
        is_enabled = name in sequence(config.get("enabled_providers", [name]))
        # The plugin of a subscription sends requests to an address of its own.
        if url and is_set_up and is_enabled and login.get("type") != "oauth":
            headers = {PROVIDER_HEADER: f"opencode-{name}"}
            redirected[name] = {"options": {"baseURL": f"{plan.url}/v1", "headers": headers}}
            plan.providers[f"opencode-{name}"] = Provider(url, list(mapping(options.get("headers"))))
    model = [string(config.get("model")), *(value for _, value in plan.options("-m", "--model"))][-1]
    chosen = model.partition("/")[0] or next(iter(redirected), "")
    if chosen not in redirected:
        raise CommandError(
            f"Handrail cannot redirect opencode's provider '{chosen}'. It needs an API key and, unless it is one of "
            f"{', '.join(known)}, an options.baseURL in opencode.json."
        )
    plan.prefer(f"opencode-{chosen}", plan.providers[f"opencode-{chosen}"])
    plan.env[_CONTENT] = json.dumps(merged(inline, {"provider": redirected, "enabled_providers": list(redirected)}))


def _paths(plan: Plan) -> list[Path]:
    """Its files of settings, the weakest first."""
    project: list[Path] = []
    for folder in (
        () if plan.given.get("OPENCODE_DISABLE_PROJECT_CONFIG") in ("1", "true") else (Path.cwd(), *Path.cwd().parents)
    ):
        project.insert(0, folder)
        if (folder / ".git").exists():
            break
    later = [*project, *(each / ".opencode" for each in project), plan.folder("OPENCODE_CONFIG_DIR", ".opencode")]
    user = plan.folder("XDG_CONFIG_HOME", ".config") / "opencode"
    named = [Path(name)] if (name := plan.given.get("OPENCODE_CONFIG")) else []
    return [
        *(user / each for each in ("config.json", *_FILES)),
        *named,
        *(each / file for each in later for file in _FILES),
    ]


def _filled(url: str, plan: Plan, known: dict[str, str]) -> str:
    """The URL with its variables filled in. OPENAI_BASE_URL may be unset, in a file that counts on us to set it."""
    values = {"OPENAI_BASE_URL": known["openai"], "ANTHROPIC_BASE_URL": known["anthropic"].removesuffix("/v1")}
    return re.sub(r"\{env:(\w+)\}", lambda match: plan.given.get(match[1]) or values.get(match[1], ""), url)


def _loads(text: str) -> Json:
    """Reads JSON that may have comments and trailing commas."""
    for unwanted in (r"//[^\n]*|/\*.*?\*/", r",(?=\s*[]}])"):
        text = re.sub(f"{_STRING}|{unwanted}", r"\1", text, flags=re.DOTALL)
    return json.loads(text)
