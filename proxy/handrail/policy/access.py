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
from handrail.policy.runtime import Runtime
from handrail.policy.schema import PolicyFile
from handrail.policy.substitution import substituted
from handrail.sessions.callers import Callers

_DELIMITERS = "\\s:=,'\"\uff1a\uff0c\u201c\u201d"  # What a typo can leave next to a key.


@dataclass(frozen=True)
class Access:
    keys: Mapping[str, str] = field(repr=False)  # By the names of the last valid policy. "" is a revoked one.
    admin_key: str | None = field(repr=False)  # None if that policy has none.

    @classmethod
    def of(cls, options: PolicyFile) -> Self:
        return cls({key.name: key.key for key in options.keys}, options.admin_key or None)

    def after(self, content: bytes) -> Self:
        root = Document(content, None).root
        if root is None:
            return self
        admin_key = None if self.admin_key is None else _admin_key(root, self.admin_key)
        return replace(self, keys=_keys(root, self.keys), admin_key=admin_key)

    def applied_to(self, runtime: Runtime) -> Runtime:
        policy, options = runtime.policy, runtime.options
        keys = [(self.keys[key.name], key.name, key.metadata) for key in options.keys if self.keys[key.name]]
        if self.admin_key is not None:  # With a key that nobody has, the admin API answers 401.
            options = options.model_copy(update={"admin_key": self.admin_key or secrets.token_hex(32)})
        callers = Callers(keys, required=bool(options.keys))
        return replace(runtime, callers=callers, policy=replace(policy, options=options))


def _keys(root: yaml.MappingNode, current: Mapping[str, str]) -> dict[str, str]:
    sections = _sections(root, "keys")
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
