"""Writes the manual's tables that come from the code. Run `python docs/generate.py` after changing an option.

A page asks for one with `<!-- generated: options pii -->`, and the table goes between that line and `<!-- end -->`.
"""

import argparse
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from handrail import Stage, Traffic, cli
from handrail.api import spec_of
from handrail.api.options import Delay, Duration, Size, Window
from handrail.policy.schema import PolicyFile
from handrail.stages import STAGES

DOCS = Path(__file__).parent
BLOCK = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)

_PAGES = "pii tools provenance screening spend routing requests context gateway-tools webhook"
_TIMES = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_SIZES = {"GB": 2**30, "MB": 2**20, "KB": 2**10, "": 1}
_LONGEST_DEFAULT = 40  # A longer text is a prompt.

Row = tuple[str, ...]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
        inner = [field.annotation for field in annotation.model_fields.values()]
    else:
        inner = list(get_args(annotation))
    for each in inner:
        yield from _models_in(each)


# All that has options: a stage by its `use`, and anything else by the name of its class.
MODELS = {
    spec_of(model).use if model in STAGES.values() else model.__name__: model
    for root in (PolicyFile, Stage, *STAGES.values())
    for model in _models_in(root)
}


def _table(header: Row, rows: Iterable[Row]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ("---",) * len(header), *rows))


def _written(value: Any, field: FieldInfo) -> str:
    """A value as a policy would have it."""
    for kinds, units in (((Delay, Duration, Window), _TIMES), ((Size,), _SIZES)):
        if any(each in field.metadata for kind in kinds for each in get_args(kind)[1:] if hasattr(each, "func")):
            return next(f"{value / size:g}{unit}" for unit, size in units.items() if (value / size).is_integer())
    if isinstance(value, BaseModel):
        given = ((name, each) for name, each in type(value).model_fields.items() if getattr(value, name))
        return "{" + ", ".join(f"{name}: {_written(getattr(value, name), each)}" for name, each in given) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(each if each.isidentifier() else json.dumps(each) for each in value) + "]"
    return value if isinstance(value, str) else json.dumps(value)


def _option(name: str, field: FieldInfo) -> Row:
    meaning, _, described = " ".join((field.description or "").split()).partition("Default: ")
    value = field.default
    if field.is_required():
        default = "required"
    elif described or value is None or value in ("", [], {}):
        default = described.removesuffix(".")
    elif value == ["*"]:
        default = "all"
    elif isinstance(value, str) and len(value) > _LONGEST_DEFAULT:
        default = "built in"
    else:
        default = f"`{_written(value, field)}`"
    choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    others = [f"`{each}`" for each in choices if each != value]
    if not all(each in meaning for each in others):
        default += f"{':' if field.is_required() else '; or'} {', '.join(others)}"
    return f"`{name}`", default, meaning.strip()


def option_rows(name: str) -> list[Row]:
    shared = Stage.model_fields if name in STAGES else ()
    return [_option(key, field) for key, field in MODELS[name].model_fields.items() if key not in shared]


def _common(names: Sequence[str]) -> list[Row]:
    return [row for row in option_rows(names[0]) if all(row in option_rows(name) for name in names)]


def options_table(names: Sequence[str], groups: Iterable[Sequence[str]]) -> str:
    """For several names, the options that they share. For one, all but those that it shares in one of `groups`."""
    shown = [row for group in groups if len(group) > len(names) and names[0] in group for row in _common(group)]
    return _table(("Option", "Default", "Meaning"), (row for row in _common(names) if row not in shown))


def _routes(stage: type[Stage]) -> str:
    spec = spec_of(stage)
    if spec.needs_history or not spec.has_model_hook:
        return "conversations"
    return {Traffic.MODEL_TURN: "+ completions", Traffic.REPLY_TEXT: "+ compaction"}.get(spec.runs_on, "all routes")


def stage_index() -> str:
    """Each stage, in the order of the pages that describe them."""
    rows = []
    for name in _PAGES.split():
        for heading in re.findall(r"^#+ (.*)", (DOCS / f"reference/stages/{name}.md").read_text(), re.MULTILINE):
            link = f"stages/{name}.md#{heading.replace(' ', '-')}"
            for use in filter(STAGES.__contains__, heading.split(" and ")):
                does = (STAGES[use].__doc__ or "").partition("\n")[0].partition(". ")[0].removesuffix(".")
                rows.append((f"[`{use}`]({link})", does, _routes(STAGES[use])))
    return _table(("Stage", "Does", "Runs on"), rows)


def _commands(parser: argparse.ArgumentParser) -> Iterator[Row]:
    words, steps = [parser.prog], []
    for action in sorted(parser._actions, key=lambda action: bool(action.option_strings)):
        if isinstance(action, argparse._SubParsersAction):
            steps, words = list(action.choices.values()), [] if action.required else words
        elif words and action.dest not in ("help", "url"):
            choices = action.choices and "{" + ",".join(action.choices) + "}"
            value = "" if action.nargs == 0 else choices or action.metavar or action.dest.upper()
            word = " ".join(filter(None, [*action.option_strings, str(value)])) + "…" * (action.nargs == "+")
            words.append(word if action.required else f"[{word}]")
    if words:
        does = parser.description or ""
        yield f"`{parser.usage % vars(parser) if parser.usage else ' '.join(words)}`", does[0].upper() + does[1:]
    for step in steps:
        yield from _commands(step)


def current(text: str) -> str:
    """A page with its tables as the code has them now."""
    groups = [block[2].split()[1:] for block in BLOCK.finditer(text)]

    def table(kind: str, *names: str) -> str:
        if kind == "options":
            return options_table(names, groups)
        return stage_index() if kind == "stages" else _table(("Command", "Does"), _commands(cli._parser()))

    return BLOCK.sub(lambda block: f"{block[1]}{table(*block[2].split())}{block[3]}", text)


if __name__ == "__main__":
    for page in DOCS.rglob("*.md"):
        page.write_text(current(page.read_text()))
