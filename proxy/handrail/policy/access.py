"""Who may call while the policy's file has a mistake.

Such a file can take a key away or replace it, but cannot add one. It is read from YAML's own nodes, as the mistake
may be a repeated key, a wrong indent or a misspelt `keys`.
"""

import os
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import yaml

from handrail.api.options import check_header_value
from handrail.policy.document import Document
from handrail.policy.loading import Policy
from handrail.policy.runtime import Runtime
from handrail.policy.schema import PolicyFile
from handrail.policy.substitution import substituted

_DELIMITERS = "\\s:=,'\"\uff1a\uff0c\u201c\u201d"  # What a typo can leave next to a key.


@dataclass(frozen=True)
class Access:
    keys: Mapping[str, str] = field(repr=False)  # By the names of the last valid policy. "" is a revoked one.
    admin_key: str | None = field(repr=False)  # None if that policy has none.
    admins: Mapping[str, str] = field(repr=False)  # As `keys`.
    outside_key: str = field(repr=False)  # An admin key from the environment, or a fresh one. The file never had it.

    @classmethod
    def of(cls, policy: Policy) -> Self:
        options = policy.options
        in_file, _ = substituted(policy.redactor.written.get("admin_key") or "", os.environ)
        keys, admins = ({each.name: each.key for each in listed} for listed in (options.keys, options.admins))
        return cls(keys, options.admin_key or None, admins, "" if in_file else options.admin_key)

    def after(self, content: bytes) -> Self:
        root = Document(content, None).root
        if root is None:
            return self
        admin_key = None if self.admin_key is None else _admin_key(root, self.admin_key) or self.outside_key
        keys, admins = _keys(root, "keys", self.keys), _keys(root, "admins", self.admins)
        return replace(self, keys=keys, admin_key=admin_key, admins=admins)

    def applied_to(self, runtime: Runtime) -> Runtime:
        policy, options = runtime.policy, runtime.options
        keys = [key.as_key(self.keys[key.name]) for key in options.keys if self.keys[key.name]]
        if self.admins:
            admins = [each.model_copy(update={"key": self.admins[each.name] or _nobodys()}) for each in options.admins]
            options = options.model_copy(update={"admins": admins})
        if self.admin_key is not None:
            options = options.model_copy(update={"admin_key": self.admin_key or _nobodys()})
        return replace(runtime, callers=runtime.callers.with_keys(keys), policy=replace(policy, options=options))


def _nobodys() -> str:
    """A key that nobody has, so that the admin API answers 401."""
    return secrets.token_hex(32)


def _keys(root: yaml.MappingNode, section: str, current: Mapping[str, str]) -> dict[str, str]:
    sections = _sections(root, section)
    given: dict[str, list[str]] = {name: [] for name in current}
    for entry in _nodes(sections):
        names, keys = _texts(_values(entry, "name")), _texts(_values(entry, "key"))
        if len(names) == 1 and names[0] in given:
            given[names[0]] += keys
    mentions = _mentions(root, sections, "key")
    chosen = {name: _key_in_force(old, given[name], mentions) for name, old in current.items()}
    for name, old in current.items():  # A key that an entry names as its own has left the name that it had.
        if not given[name] and any(old in keys for keys in given.values()):
            chosen[name] = ""
    # One key under two names must not give its holder the other's rights.
    values = list(chosen.values())
    return {name: key if key == current[name] or values.count(key) == 1 else "" for name, key in chosen.items()}


def _admin_key(root: yaml.MappingNode, old: str) -> str:
    mentions = _mentions(root, _sections(root, "admin_key"), "admin_key")
    return _key_in_force(old, _texts(_values(root, "admin_key")), mentions)


def _key_in_force(old: str, given: Sequence[str], mentions: Sequence[str]) -> str:
    """The key now in force: the old one, its replacement, or "". `given` is what stands in the key's proper place."""
    whole_key = re.compile(rf"(?<![^{_DELIMITERS}]){re.escape(old)}(?![^{_DELIMITERS}]|=)")
    if old and any(old in text and whole_key.search(text) for text in given or mentions):
        return old
    try:
        return check_header_value(given[0]) if len(set(given)) == 1 else ""
    except ValueError:
        return ""


def _sections(root: yaml.MappingNode, name: str) -> list[yaml.Node]:
    """The top-level option or, if it is absent, every unknown one: it may be misspelt."""
    unknown = (pair for pair in root.value if _name_of(pair[0]) not in PolicyFile.model_fields)
    return _values(root, name) or [node for pair in unknown for node in pair]


def _mentions(root: yaml.MappingNode, sections: list[yaml.Node], option: str) -> list[str]:
    """The texts that may be keys: all in `sections`, and `option` wherever a wrong indent has put it."""
    everything = list(_nodes([root]))
    misplaced = (value for node in everything for value in _values(node, option))
    run_on = (text for text in _texts(everything) if re.search(rf"\b{option}[:\uff1a]", text))
    return [*_texts(_nodes([*sections, *misplaced], skip="metadata")), *run_on]


def _nodes(roots: Iterable[yaml.Node], skip: str | None = None) -> Iterator[yaml.Node]:
    """Every node under the roots. Each comes once, as a YAML alias can form a cycle."""
    waiting, seen = list(roots), set()
    while waiting:
        if (node := waiting.pop()) in seen:
            continue
        seen.add(node)
        yield node
        if isinstance(node, yaml.SequenceNode):
            waiting += node.value
        elif isinstance(node, yaml.MappingNode):
            waiting += (each for pair in node.value if _name_of(pair[0]) != skip for each in pair)


def _values(node: yaml.Node, name: str) -> list[yaml.Node]:
    return [value for key, value in node.value if _name_of(key) == name] if isinstance(node, yaml.MappingNode) else []


def _name_of(key: yaml.Node) -> str:
    return key.value if isinstance(key, yaml.ScalarNode) else ""


def _texts(nodes: Iterable[yaml.Node]) -> list[str]:
    scalars = (node for node in nodes if isinstance(node, yaml.ScalarNode) and not node.tag.endswith(":null"))
    filled = (substituted(node.value, os.environ) for node in scalars)
    return [text.strip() for text, mistakes in filled if not mistakes]
