"""Finds the client in a command line, and points it at the proxy."""

import os
import re
from collections.abc import Mapping, Sequence

from handrail.cli.launch import claude_code, codex, opencode
from handrail.cli.launch.plan import Plan, Provider

# Each as a program, or as a package with any version.
_CLIENTS = {
    "Claude Code": (
        re.compile(r"(.*/)?claude(\.exe)?|@anthropic-ai/claude-code(@.*)?|.*/claude-code/cli\.js"),
        claude_code.point,
    ),
    "Codex": (re.compile(r"(.*/)?codex(\.js|-(x86_64|aarch64)-[\w-]+)?|@openai/codex@.*"), codex.point),
    "opencode": (re.compile(r"(.*/)?opencode(\.exe)?|opencode-ai(@.*)?"), opencode.point),
}
_WRAPPERS = re.compile(
    r"env|npx|npm|pnpm|pnpx|yarn|bunx?|node|mise|asdf|volta|direnv|dotenv|op|doppler|nice|ionice|nohup|time|timeout"
    r"|stdbuf|setsid|taskset|caffeinate|sudo|bwrap|firejail"
)
_BEFORE_A_NAME = ("-p", "--package", "-u", "--user", "-C", "--chdir")  # A wrapper's option, whose value is no program.
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_LOOPBACK = ("127.0.0.1", "localhost")


def plan_for(words: Sequence[str], environ: Mapping[str, str], url: str) -> Plan:
    client, end = _find_client(words)
    assignments = [(at, match) for at in range(1, end) if (match := _ASSIGNMENT.fullmatch(words[at]))]
    given = {**environ, **{match[1]: match[2] for _, match in assignments}}
    plan = Plan(url, client, list(words[:end]), list(words[end:]), given, {})
    openai = given.get("OPENAI_BASE_URL") or given.get("OPENAI_API_BASE") or "https://api.openai.com/v1"
    plan.providers = {"openai": Provider(openai), "anthropic": claude_code.provider_in(given)}
    exempt = [each.strip() for name in ("no_proxy", "NO_PROXY") for each in given.get(name, "").split(",")]
    no_proxy = "*" if "*" in exempt else ",".join(dict.fromkeys(filter(None, [*exempt, *_LOOPBACK])))
    plan.env = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_BASE": f"{url}/v1", "ANTHROPIC_BASE_URL": url}
    plan.env |= {"NO_PROXY": no_proxy, "no_proxy": no_proxy}
    if client:
        _CLIENTS[client][1](plan)
    for at, match in assignments:  # Or `env` would undo ours.
        plan.start[at] = f"{match[1]}={plan.env.get(match[1], match[2])}"
    plan.env = {**environ, **plan.env}
    return plan


def _find_client(words: Sequence[str]) -> tuple[str, int]:
    """The client's name or "", and the index at which its own arguments begin."""
    program = os.path.basename(words[0])
    for at, word in enumerate(words if _WRAPPERS.fullmatch(program) else words[:1]):
        if at and (words[at - 1] in _BEFORE_A_NAME or word.startswith("-") or _ASSIGNMENT.fullmatch(word)):
            continue
        for name, (pattern, _) in _CLIENTS.items():
            if pattern.fullmatch(word):
                return name, at + 1 + (program == "npm" and "--" in words[at + 1 : at + 2])
    if program != "env":
        return "", 1
    is_program = (at for at in range(1, len(words)) if not (words[at].startswith("-") or "=" in words[at]))
    return "", next(is_program, len(words))
