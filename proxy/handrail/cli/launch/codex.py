"""Codex. It ignores OPENAI_BASE_URL, so each of its providers is given our address with `-c`."""

import json
import tomllib
from functools import reduce
from urllib.parse import urlencode

from handrail.cli import CommandError
from handrail.cli.launch.plan import PROVIDER_HEADER, Plan, Provider, merged, read_settings
from handrail.dialects.parts import mapping, string
from handrail.jsonio import Json

ACCOUNT_HEADER = "chatgpt-account-id"  # Sent when it is signed in with ChatGPT, whose models are at another address.

_CHATGPT = "https://chatgpt.com/backend-api/codex"
_OWN_HEADERS = (ACCOUNT_HEADER, "originator", "version", "session-id")
_ELSEWHERE = ("--oss", "--cloud", "--remote")


def point(plan: Plan) -> None:
    config, base = _config(plan), f"{plan.url}/v1"
    if flag := next((each for each in plan.own_arguments if each.partition("=")[0] in _ELSEWHERE), None):
        raise CommandError(f"With {flag}, Codex would go round Handrail. Name a server under model_providers instead.")
    named = string(config.get("openai_base_url"))
    plan.prefer("openai", Provider(named or plan.providers["openai"].url, _OWN_HEADERS))
    if not (named or plan.given.get("OPENAI_BASE_URL") or plan.given.get("OPENAI_API_BASE")):
        plan.providers["chatgpt"] = Provider(_CHATGPT, _OWN_HEADERS)

    overrides, chosen = {"openai_base_url": base}, string(config.get("model_provider")) or "openai"
    for name, entry in mapping(config.get("model_providers")).items():
        if "." in name or "aws" in mapping(entry):  # `-c` cannot spell the first, and the second signs its address.
            continue
        overrides[f"model_providers.{name}.base_url"] = base
        if url := string(mapping(entry).get("base_url")):  # With none, it uses OpenAI's.
            overrides[f"model_providers.{name}.http_headers.{PROVIDER_HEADER}"] = key = f"codex-{name}"
            plan.providers[key] = _provider(url, entry)
    if chosen != "openai" and f"model_providers.{chosen}.base_url" not in overrides:
        raise CommandError(
            f"Handrail cannot redirect Codex's provider '{chosen}'. Name its server under model_providers."
        )
    if key := overrides.get(f"model_providers.{chosen}.http_headers.{PROVIDER_HEADER}", ""):
        plan.prefer(key, plan.providers[key])

    # Beside the user's last: a subcommand's `-c` discards any that came before the subcommand.
    at = max((at + 1 for at, _ in plan.options("-c", "--config")), default=0)
    plan.arguments[at:at] = [word for key, value in overrides.items() for word in ("-c", f"{key}={json.dumps(value)}")]


def _provider(url: str, entry: dict[str, Json]) -> Provider:
    query = urlencode(mapping(entry.get("query_params")))
    headers = [*_OWN_HEADERS, *mapping(entry.get("http_headers")), *mapping(entry.get("env_http_headers"))]
    return Provider(f"{url}?{query}" if query else url, headers)


def _config(plan: Plan) -> dict[str, Json]:
    home = plan.folder("CODEX_HOME", ".codex")
    user = {} if "--ignore-user-config" in plan.own_arguments else read_settings(home / "config.toml", tomllib.loads)
    given = merged(*(_override(value) for _, value in plan.options("-c", "--config")))
    profile = [string(merged(user, given).get("profile")), *(value for _, value in plan.options("-p", "--profile"))][-1]
    in_own_file = read_settings(home / f"{profile}.config.toml", tomllib.loads) if profile else {}
    return merged(user, mapping(mapping(user.get("profiles")).get(profile)), in_own_file, given)


def _override(text: str) -> dict[str, Json]:
    path, _, written = text.partition("=")
    try:
        value = tomllib.loads(f"value = {written}")["value"]
    except tomllib.TOMLDecodeError:
        value = written.strip().strip("\"'")
    return mapping(reduce(lambda inner, key: {key: inner}, reversed(path.strip().split(".")), value))
