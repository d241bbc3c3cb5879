"""What a release promises, read from the code and held to `public_surface.txt`. See docs/internals/contributing.md."""

import argparse
import ast
import inspect
import json
import re
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import pytest
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel

import handrail
import handrail.testing
from handrail import cli, errors
from handrail.api.conditions import condition as conditions
from handrail.dialects.registry import DIALECTS, MODELS_PATH
from handrail.policy import schema
from handrail.policy.loading import DEFAULT_POLICY, Source
from handrail.server.app import App
from handrail.sessions.callers import BadKey
from handrail.telemetry.metrics import Metrics
from handrail.testing import cases
from tests.support.gateway import eventually

ROOT = Path(__file__).parent.parent
SOURCES = {path: path.read_text() for path in (ROOT / "proxy/handrail").rglob("*.py")}
LISTED = [line for line in (ROOT / "tests/public_surface.txt").read_text().splitlines() if line and line[0] != "#"]

# Parameters for Handrail's own use. They follow the public ones, and have defaults.
INTERNAL = {
    "Call.answer": ["action"],
    "Message": ["tool_calls", "answers", "origin"],
    "Reply.with_text": ["choice"],
    "Result": ["failed", "ran", "edited_arguments"],
    "Say": ["reasoning", "signature"],
    "Stage.decide": ["count"],
}
MADE_BY_USERS = {"Deny", "End", "Gateway", "Message", "Result", "Say", "Skip", "TextFilter"}
# In a line: its kind, statuses, defaults, remarks, types, stand-ins for values, and parameters that nobody names.
NOT_NAMES = re.compile(
    r"^\w+( \d+)?| = .*|=[^,)]*| \(.*\)|: [A-Z].*| (counter|gauge|histogram)| \[?[A-Z]+\b|\*\w+|\(function"
)


def commands(parser=None):
    parser = parser or cli._parser()
    positions = []
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for each in action.choices.values():
                yield from commands(each)
        elif action.option_strings and action.dest != "help":
            value = "" if action.nargs == 0 else f" {action.metavar or action.dest.upper()}"
            default = f" = {action.default}" if action.dest in ("host", "port", "workers") else ""
            yield f"{parser.prog} {'|'.join(action.option_strings)}{value}{default}" + " (required)" * action.required
        elif not action.option_strings:
            positions.append({"?": "[{}]", "+": "{}..."}.get(action.nargs, "{}").format(action.metavar))
    yield " ".join([parser.prog, *positions])


def variables():
    return re.findall(r"\bHANDRAIL_[A-Z_]+", "".join([*SOURCES.values(), (ROOT / "docker-compose.yml").read_text()]))


def routes():
    yield from (f"{each.method} {each.path}" for each in DIALECTS)
    yield f"GET {MODELS_PATH}"
    own = get_openapi(title="own", version="1", routes=App(Source(DEFAULT_POLICY))._own.routes)["paths"]
    for path, methods in own.items():
        if not path.startswith("/console/"):  # The page's assets.
            yield from (f"{method.upper()} {path}" for method in methods if method != "head")


def headers():
    return re.findall(r"\bx-handrail-[a-z-]+", "".join(SOURCES.values()).lower())


def error_codes():
    made = [errors.UpstreamError("", kind, "") for kind in errors.FailureKind.__args__]
    made += [errors.UpstreamBusy(""), errors.CannotServe("", ""), BadKey("")]
    for path, text in SOURCES.items():
        for call in ast.walk(ast.parse(text)):
            name = getattr(getattr(call, "func", None), "id", "")
            if name in ("HandrailError", "BadRequest", "Refusal", "StageFailed"):
                named = {each.arg: _value_of(each.value, path) for each in call.keywords}
                made.append(getattr(errors, name)(*(_value_of(each, path) for each in call.args), **named))
    return (f"{each.status} {each.type} {each.code or 'STAGE'}" for each in made if each.status)


def _value_of(node, path):
    """None, unless it is a constant."""
    if isinstance(node, ast.Name) and node.id.isupper():
        return getattr(import_module(".".join(path.relative_to(ROOT / "proxy").with_suffix("").parts)), node.id)
    return node.value if isinstance(node, ast.Constant) else None


def policy_keys():
    whole = schema.json_schema()
    definitions, shared = whole["$defs"], handrail.Stage.model_json_schema()
    yield from _keys(whole, "", definitions)
    yield from _keys(shared, "stages.*", definitions)
    for use in schema.STAGES:
        own = {key: each for key, each in definitions[use]["properties"].items() if key not in shared["properties"]}
        del own["use"]
        yield f"stages.{use}" + " (takes message)" * ("message" in definitions[use]["properties"])
        yield from _keys({**definitions[use], "properties": own}, f"stages.{use}", definitions)


def case_keys():
    whole = cases.TestFile.model_json_schema()
    return _keys(whole, "", whole["$defs"])


def _keys(node, path, definitions):
    """A line for each key, with its default, and one for each word that it can hold."""
    if not isinstance(node, dict):
        return
    node = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else node
    yield from (f"{path}: {word}" for word in node.get("enum", [node["const"]] if "const" in node else ()))
    for name, each in node.get("properties", {}).items():
        key, default = f"{path}.{name}".lstrip("."), each.get("default")
        is_empty = default in (None, "", [], {}) or isinstance(default, dict)
        is_prose = isinstance(default, str) and len(default) > 40  # A prompt may be improved.
        shown = "" if is_empty or is_prose else f" = {json.dumps(default)}"
        yield key + (" (required)" if name in node.get("required", ()) else shown)
        yield from _keys(each, key, definitions)
    for each in (node.get("items"), *node.get("anyOf", ())):
        yield from _keys(each, path, definitions)
    yield from _keys(node.get("propertyNames"), path, definitions)
    for each in (node.get("additionalProperties"), *node.get("patternProperties", {}).values()):
        yield from _keys(each, f"{path}.*", definitions)


def condition_variables():
    return (f"{name}: {kind.name()}" for name, kind in conditions._TYPES.items())


def metrics():
    for metric in Metrics()._registry._collector_to_names:
        name = metric._name + "_total" * (metric._type == "counter")
        yield f"{name} {metric._type}({', '.join(metric._labelnames)})"


def python_names():
    """All exported names. Of a class, only the members that are listed: any other is internal."""
    members = re.findall(r"^python (?:async )?([\w.]+)\.(\w+)", "\n".join(LISTED), re.MULTILINE)
    for module in (handrail, handrail.testing):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            yield _described(path, value) if inspect.isfunction(value) or name in MADE_BY_USERS else path
            for member in (member for owner, member in members if owner == path):
                if inspect.isfunction(method := getattr(value, member, None)):
                    yield _described(f"{path}.{member}", method)
                elif hasattr(value, member) or member in _attributes_of(value):
                    yield f"{path}.{member}"


def _attributes_of(kind):
    source = "".join(inspect.getsource(each) for each in kind.__mro__ if each.__module__.startswith("handrail"))
    return {*inspect.get_annotations(kind), *re.findall(r"\bself\.(\w+)(?::[^=\n]+)? = ", source)}


def _described(path, function):
    hidden = ["self", *INTERNAL.get(path.removeprefix("handrail.").removeprefix("testing."), ())]
    parameters = [each for name, each in inspect.signature(function).parameters.items() if name not in hidden]
    signature = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    return "async " * inspect.iscoroutinefunction(function) + f"{path}{signature}"


READERS = {
    "command": commands,
    "variable": variables,
    "route": routes,
    "header": headers,
    "error": error_codes,
    "policy": policy_keys,
    "condition": condition_variables,
    "case": case_keys,
    "metric": metrics,
    "python": python_names,
}


def assert_listed(kind, found):
    listed = {line for line in LISTED if line.split()[0] == kind}
    found = {f"{kind} {each}" for each in found}
    assert not listed - found, "These are promised, so they must stay:\n" + "\n".join(sorted(listed - found))
    assert not found - listed, "Document and list these, or keep them private:\n" + "\n".join(sorted(found - listed))


@pytest.mark.filterwarnings("ignore:Duplicate Operation ID")  # HEAD shares one with GET.
@pytest.mark.parametrize("kind", READERS)
def test_the_surface_is_as_listed(kind):
    assert_listed(kind, READERS[kind]())


def test_the_logs_have_the_listed_fields(serve, upstream, tmp_path, caplog):
    log, admin = tmp_path / "audit.jsonl", {"authorization": "Bearer admin"}
    gateway = serve({"use": "approval"}, secret="s", admin_key="admin", audit={"path": str(log), "traffic": True})
    upstream.says(handrail.testing.Say(calls=[handrail.testing.tool_use("pay")]))
    with ThreadPoolExecutor(1) as background:
        background.submit(gateway.post, "Pay.")
        (waiting,) = eventually(lambda: gateway.http.get("/admin/approvals", headers=admin).json()["data"])
        gateway.http.post(f"/admin/approvals/{waiting['id']}", json={"decision": "approve"}, headers=admin)
    eventually(lambda: log.exists() and log.read_text().count("\n") == 3)
    lines = map(json.loads, log.read_text().splitlines())
    assert_listed("audit", (f"{line['event']}.{field}" for line in lines for field in line))
    (fields,) = eventually(lambda: [each.fields for each in caplog.records if each.msg == "request"])
    assert_listed("log", fields)


def test_every_line_is_checked():
    assert {line.split()[0] for line in LISTED} == {*READERS, "audit", "log"}


def test_every_public_name_is_in_the_docs():
    pages = (page.read_text() for page in ROOT.glob("docs/**/*.md") if page.name != "contributing.md")
    code = " ".join(span for page in pages for span in re.findall(r"```.*?```|`[^`\n]+`", page, re.DOTALL))
    documented = set(re.findall(r"[\w-]+", code))
    missing = {line: set(re.findall(r"[\w-]+", NOT_NAMES.sub(" ", line))) - documented for line in LISTED}
    assert {line: names for line, names in missing.items() if names} == {}
    keys = {re.split(r"[ :]", line)[1].rpartition(".")[2] for line in LISTED if line.startswith("policy ")}
    assert sorted(key for key in keys - {"*", "use"} if f"`{key}`" not in code) == []  # An example is no reference.


def test_stage_takes_no_more_names_from_its_subclasses():
    """A user's stage with an option or a method of the same name would stop working."""
    taken = {*dir(handrail.Stage), *handrail.Stage.__class_vars__, *handrail.Stage.model_fields} - set(dir(BaseModel))
    page = (ROOT / "docs/reference/python.md").read_text()
    assert sorted(name for name in taken if name[0] != "_" and not re.search(rf"[` ]{name}[`(]", page)) == []
