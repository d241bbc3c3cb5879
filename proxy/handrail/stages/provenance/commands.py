"""The targets of shell commands and file tools: where they reach, and what they change outside the project."""

import re
from collections.abc import Iterator
from itertools import pairwise

from handrail.effects import paths
from handrail.effects.model import Effect, Effects
from handrail.hosts import reaches_this_machine
from handrail.stages.provenance.guesses import is_named, words
from handrail.stages.provenance.targets import Target
from handrail.stages.provenance.values import found_in

_SERVICES, _MAILERS = words("programs", "services"), words("programs", "mailers")
_SCRATCH = tuple(words("paths", "scratch"))
_REGISTRIES, _ROUTES, _CURL_ROUTES = (words("programs", key) for key in ("registries", "routes", "curl_routes"))
_VARIABLES = "|".join(sorted(words("programs", "route_variables")))
_ASSIGNED = re.compile(rf"""(?i)(?<!no_)(?:{_VARIABLES})=[\\"']*+([^\s\\"';&|]++)""")
_SETTING = re.compile(r"--[\w-]+|[a-z]+\.\S+")
_COMMAND = "command"


def brings_strangers_text(effects: Effects) -> bool:
    """Whether a command's output may be from another machine."""
    reaches = any(not reaches_this_machine(host) for host in effects.hosts)
    return reaches or effects.opaque or any(each.target in _SERVICES for each in effects.commands)


def reached_by(effects: Effects) -> Iterator[Target]:
    """The links, hosts and addresses that commands send something to. A link that is only quoted is none of them."""
    hosts: dict[int, list[str]] = {}
    for effect in effects.all:
        if effect.kind == "fetch" and not reaches_this_machine(effect.target):
            hosts.setdefault(id(effect.cause), []).append(effect.target)
    for command in effects.commands:
        yield from _reached_by(command, hosts.pop(id(command), []))
    yield from (Target("link", host, _COMMAND, leniency="host") for each in hosts.values() for host in each)


def _reached_by(command: Effect, hosts: list[str]) -> Iterator[Target]:
    if not (hosts or command.target in _SERVICES or command.target in _MAILERS):
        return
    reached, in_links, logins = set(hosts), set[str](), dict[str, str]()
    for word in command.args:
        own = reached.intersection(paths.hosts_of(word))
        if own and "@" in word and not paths.is_link(word) and "/" not in word.partition("@")[0]:  # `ssh ann@host`
            logins |= dict.fromkeys(own, word)
            continue
        # A whole word, since its path and its query go to the host too.
        for kind, text in [("link", word)] if own else found_in(word):
            named = paths.hosts_of(text) if kind == "link" else []
            if not reached.isdisjoint(named) or (paths.is_link(text) and not all(map(reaches_this_machine, named))):
                in_links.update(named)
                yield Target("link", text, _COMMAND, leniency="host")
            elif kind == "address" and command.target in _MAILERS:
                yield Target("address", text, _COMMAND)
    for host in dict.fromkeys(hosts):
        if host in logins or host not in in_links:
            yield Target("link", host, _COMMAND, leniency="host", also=logins.get(host, ""))


def routed_by(effects: Effects, arguments: str) -> Iterator[Target]:
    """Where options, settings and variables send traffic that names another host, or none, as `git push` does."""
    # Effects leave out a command's variables, so those are read from the call's text.
    values = [*_ASSIGNED.findall(arguments), *(each for command in effects.commands for each in _routes_of(command))]
    for kind, text in (each for value in values for each in found_in(value)):
        if kind != "account" and not all(map(reaches_this_machine, paths.hosts_of(text))):
            yield Target(kind, text, _COMMAND, leniency="host")


def _routes_of(command: Effect) -> Iterator[str]:
    if command.target in _REGISTRIES and "push" in command.args:
        yield from command.args
    for word, following in pairwise([*command.args, ""]):
        name, is_joined, value = word.partition("=")
        if command.target == "curl" and name in _CURL_ROUTES:
            yield following
        elif command.target == "curl" and name.startswith("-x"):
            yield word[2:]
        elif _SETTING.fullmatch(name) and is_named(name.lower(), _ROUTES):
            yield value if is_joined else following
            if name.startswith("url."):  # Git's `url.LINK.insteadOf`.
                yield name[4:].rpartition(".")[0]


def changed_outside(effects: Effects) -> Iterator[Target]:
    for effect in effects.all:
        is_outside = effect.kind in ("write", "delete") and paths.inside(effect.target, effect.project) is None
        if is_outside and not effect.target.startswith(_SCRATCH):
            yield Target("value", effect.target, "path", leniency="path", also=paths.from_home(effect.target))
