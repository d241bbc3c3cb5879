import sys
from itertools import cycle

import pytest
import yaml

import handrail
import handrail.testing
from handrail.policy.loading import Source
from handrail.policy.problems import PolicyError
from handrail.testing import user
from tests.support.gateway import eventually

SUFFIX = '''
from __future__ import annotations
from pathlib import Path
from typing import Any
from pydantic import BaseModel, Field
from handrail import Stage

class Part(BaseModel):
    times: int = 1

class Suffix(Stage):
    """后缀"""
    text: str
    part: Part = Part()
    extra: dict[str, Any] = {}
    folder: Path = Path()
    token: str = Field("", repr=False)

    async def wrap_model_call(self, call, proceed):
        reply = await proceed(call)
        return reply.with_text((await reply.message()).text + self.text * self.part.times + str(self.extra or ""))
'''
COUNTER = """
from handrail import before_model, after_model

@before_model
def count(call):
    call.state.setdefault("asked", []).append(call.user_text)

@after_model
def report(call, message):
    return " ".join(call.state["asked"])
"""
HOOK = "    async def wrap_model_call(self, call, proceed): ...\n"


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.parametrize(
    ("file", "use"),
    [
        ("mine.py", "mine:Suffix"),
        ("mine.py", "mine.py:Suffix"),
        ("my-stages.py", "my-stages:Suffix"),
        ("secrets.py", "secrets:Suffix"),
        ("规则.py", "规则:Suffix"),
        ("own_folder/inner.py", "own_folder.inner:Suffix"),
    ],
)
def test_a_file_beside_the_policy(serve, tmp_path, file, use):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_bytes(SUFFIX.replace("\n", "\r\n").encode("utf-8-sig"))
    gateway = serve({"use": use, "text": "!", "part": {"times": 2}, "extra": {"a": 1, "b": "2"}})
    assert gateway.ask("Hi.").content == "ok!!{'a': 1, 'b': '2'}"
    assert gateway.decided(use, "rewrite") == 1
    assert hasattr(sys.modules["secrets"], "token_hex")


def test_an_installed_package(spawn, write_policy, tmp_path_factory, monkeypatch):
    site = tmp_path_factory.mktemp("site")
    (site / "acme").mkdir()
    (site / "acme/inner.py").write_text(SUFFIX)
    (site / "acme/__init__.py").write_text("from .inner import Suffix")
    monkeypatch.setenv("PYTHONPATH", str(site))
    assert spawn("--policy", write_policy({"use": "acme:Suffix", "text": "!"})).ask("Hi.").content == "ok!"


def test_the_file_is_read_again_with_the_policy_and_a_broken_one_changes_nothing(serve, tmp_path):
    (tmp_path / "mine.py").write_text(SUFFIX)
    gateway = serve({"use": "mine:Suffix", "text": "!"})
    for code, valid, said in (
        (SUFFIX + "oops(", 0, "ok!"),
        (SUFFIX.replace("part.times", "part.times * 3"), 1, "ok!!!"),
    ):
        (tmp_path / "mine.py").write_text(code)
        gateway.policy.write_text(gateway.policy.read_text() + "\n")
        eventually(lambda valid=valid: gateway.metric("policy_valid") == valid)
        assert gateway.ask("Hi.").content == said


def test_state_is_per_session_on_any_replica_and_encrypted(serve, tmp_path, on_redis, redis_server, stream):
    (tmp_path / "mine.py").write_text(COUNTER)
    replicas = cycle([serve({"use": "mine:count"}, {"use": "mine:report"}, **on_redis) for _ in range(2)])
    for session in (None, "named"):
        history = []
        for word in ("apple", "banana", "cherry"):
            history.append(user(word))
            history.append(next(replicas).ask(history, stream, session=session).message)
        assert history[-1]["content"] == "apple banana cherry"
    assert b"banana" not in redis_server.everything()


def test_the_console_shows_its_options_but_no_secret(serve, tmp_path):
    (tmp_path / "mine.py").write_text(SUFFIX)
    gateway = serve({"use": "mine:Suffix", "text": "!", "folder": "/srv", "token": "t0ken"}, admin_key="k")
    (shown,) = yaml.safe_load(gateway.http.get("/admin/policy").json()["yaml"])["stages"]
    assert shown == {"use": "mine:Suffix", "name": "mine:Suffix", "text": "!", "folder": "/srv", "token": "(hidden)"}


@pytest.mark.parametrize(
    ("code", "options", "cause"),
    [
        (SUFFIX, {"use": "mien:Suffix"}, "no file mien.py beside the policy, and no such package; did you mean 'mine'"),
        (SUFFIX, {"use": "mine:Sufix"}, "has no 'Sufix'; did you mean 'Suffix'"),
        (SUFFIX, {"use": "mine.Suffix"}, "write your own as module:Class"),
        (SUFFIX, {"use": "../mine:Suffix"}, "must be module:Class"),
        (SUFFIX, {"use": "mine:Part"}, "must be a subclass of handrail.Stage"),
        (SUFFIX, {"use": "mine:Suffix", "text": "", "txet": ""}, r"\.txet: unknown key; did you mean 'text'"),
        (SUFFIX, {"use": "mine:Suffix"}, r"\.text: is required"),
        (SUFFIX, {"use": "mine:Suffix", "text": "", "when": "tool == 'a'"}, "does not judge those"),
        ("\nimport nothing_of_the_kind", {}, r"No module named 'nothing_of_the_kind' \(.*mine.py:2\)"),
        ("\n\ndef (", {}, r"SyntaxError: .*mine.py:3\)"),
        ("raise SystemExit(3)", {}, "SystemExit"),
        ("def S(call): ...", {}, "or a function under one of handrail's decorators"),
        ("class S(Stage): ...", {}, "has no hook"),
        ("class S(Stage):\n    def wrap_tool_call(self, tool, proceed): ...", {}, "with 'async def'"),
        (
            f"class S(Stage):\n    def before_model(self): ...\n{HOOK}",
            {},
            "'before_model', which would never be called",
        ),
        (f"class S(Stage):\n    use: str = ''\n{HOOK}", {}, "a name that Stage itself uses"),
        ("@handrail.wrap_model_call\ndef S(call, proceed): ...", {}, "must be 'async def'"),
        (f"class S(Stage):\n    def prepare(self): 1 / 0\n{HOOK}", {}, "could not start: ZeroDivisionError"),
    ],
    ids=lambda each: each if isinstance(each, str) and "\n" not in each else "",
)
def test_mistakes_are_named_at_load(write_policy, tmp_path, code, options, cause):
    (tmp_path / "mine.py").write_text(("import handrail; from handrail import Stage\n" if "S(" in code else "") + code)
    source = Source(write_policy({"use": "mine:S", **options}))
    with pytest.raises(PolicyError, match=cause):
        source.prepare(source.load())


def test_every_public_name_exists_and_is_in_the_docs(request):
    docs = "".join(page.read_text() for page in (request.config.rootpath / "docs").rglob("*.md"))
    for module in (handrail, handrail.testing):
        assert [name for name in module.__all__ if not (hasattr(module, name) and f"`{name}" in docs)] == []


def test_each_policy_gets_the_modules_of_its_own_folder(tmp_path):
    for word in ("one", "two"):
        (folder := tmp_path / word).mkdir()
        (folder / "words.py").write_text(f"WORD = '{word}'")
        (folder / "mine.py").write_text("import handrail, words\nsay = handrail.after_model(lambda *_: words.WORD)")
        (folder / "policy.yaml").write_text("version: 1\nstages:\n- use: mine:say")
        with handrail.testing.Gateway(folder / "policy.yaml") as gateway:
            assert gateway.ask("Hi.").text == word
