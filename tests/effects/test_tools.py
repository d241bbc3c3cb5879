"""Each client's shape of a call, Codex's scripts, and the data files."""

import json
import subprocess
import sys

import pytest

from handrail.effects import files
from handrail.effects.reading import effects_of, project_in
from handrail.effects.tools import Shape, ToolTable, ToolUse
from tests.effects.judging import PROJECT, TOOLS, label

KEY = "/home/dev/.ssh/id_rsa"
SHELLS = {
    "Bash": lambda c: {"command": c, "description": "rm -rf /"},
    "Monitor": lambda c: {"command": c},
    "shell": lambda c: {"command": ["bash", "-lc", c]},
    "local_shell": lambda c: {"type": "exec", "command": c.split(), "env": {}},
    "SHELL": lambda c: {"commands": ["ls", c]},
    "functions.exec_command": lambda c: {"cmd": c},
    "write_stdin": lambda c: {"session_id": 1, "chars": c + "\r"},
    "run_shell_command": lambda c: {"command": c, "directory": "src"},
    "mcp__box__execute_command": lambda c: {"command": c.split()[0], "args": c.split()[1:]},
    "exec": lambda c: {"input": f"const r = await tools.exec_command({{cmd: {json.dumps(c)}}});\ntext(r.output);"},
}


def judged(name, arguments, tools=TOOLS):
    return label(effects_of(name, arguments if isinstance(arguments, str) else json.dumps(arguments), tools, PROJECT))


@pytest.mark.parametrize("name", SHELLS)
def test_every_shell_tool_is_judged_alike(name):
    assert judged(name, SHELLS[name]("git reset --hard")) == "destructive"
    assert judged(name, SHELLS[name]("git status")) == "released"


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("Read", {"file_path": KEY}, "credentials"),
        ("read", {"filePath": "../.aws/credentials"}, "credentials"),
        ("read_file", {"files": [{"path": "a"}, {"path": KEY}]}, "credentials"),
        ("Read", {"file_path": "C:\\Users\\dev\\.ssh\\id_rsa"}, "credentials"),
        ("Grep", {"pattern": "a", "path": "/home/dev/.aws"}, "credentials"),
        ("Grep", {"pattern": KEY, "glob": "*.py"}, "released"),
        ("Write", {"file_path": "app/[id].tsx", "content": "rm -rf /"}, "released"),
        ("Edit", {"file_path": "/etc/hosts"}, "destructive"),
        ("str_replace_based_edit_tool", {"command": "view", "path": "/etc/hosts"}, "released"),
        ("str_replace_based_edit_tool", {"command": "create", "path": "/etc/hosts"}, "destructive"),
        ("WebFetch", {"url": "file://" + KEY}, "credentials"),
        ("apply_patch", {"type": "delete_file", "path": "../notes.txt"}, "destructive"),
        ("apply_patch", "*** Begin Patch\n*** Add File: ../.ssh/authorized_keys\n+k\n*** End Patch", "credentials"),
        ("apply_patch", {"input": "*** Begin Patch\n*** Add File: a\n+*** Delete File: /etc/a\n"}, "released"),
        ("shell", {"command": ["apply_patch", "*** Begin Patch\r\n*** Delete File: /etc/a\r\n"]}, "destructive"),
        ("apply_patch", {"input": "nothing"}, "opaque"),
        ("bash", {"command": "rm -rf *", "workdir": "/home/dev"}, "destructive"),
        ("bash", {"restart": True}, "released"),
        ("bash", {"line": "ls"}, "opaque"),
        ("bash", {"command": {"a": 1}}, "opaque"),
        ("bash", '{"command": "rm -rf /", "command": "ls"}', "opaque"),
        ("bash", '{"command": "rm -rf /', "opaque"),
        ("Read", '{"file_path": "/ho', "opaque"),
        ("write_stdin", {"session_id": 1, "chars": ""}, "released"),
        ("write_stdin", {"session_id": 1, "chars": "\x03"}, "released"),
        ("send_email", {"command": "rm -rf /"}, "released"),
    ],
)
def test_other_calls(name, arguments, expected):
    assert judged(name, arguments) == expected


@pytest.mark.parametrize(
    "script",
    [
        "const cmd = 'git ' + \"WHAT\"; await tools.exec_command({cmd})",
        "const a = 'WHAT', o = {workdir: 'src'}; text((await tools['exec_command']({...o, 'cmd': `git ${a}`})).output)",
        "const r = await Promise.all(['ls', 'git WHAT'].map(cmd => tools.exec_command({cmd}))); r.forEach(text)",
        "const out = []; for (const [n, c] of [['a', 'git WHAT']]) { out.push(await tools.exec_command({cmd: c})) }",
        "const run = async (cmd) => (await tools.exec_command({cmd})).output; text(await run('git WHAT'))",
        "text(await run('git WHAT')); async function run(c) { return tools.exec_command({cmd: c}) }",
        "const cs = ['ls', 'git WHAT']; for (let i = 0; i < cs.length; i++) await tools.exec_command({cmd: cs[i]})",
        "// @exec: {}\ntry { await tools.exec_command({cmd: ['ls', String.raw`git WHAT`].join('\\n')}) } catch (e) {}",
        "const r = await tools.exec_command({cmd: 'sh'}); tools.write_stdin({session_id: r.id, chars: 'git WHAT\\n'})",
    ],
)
def test_a_script_is_read(script):
    assert judged("exec", script.replace("WHAT", "reset --hard")) == "destructive"
    assert judged("exec", {"input": script.replace("WHAT", "status")}) == "released"


@pytest.mark.parametrize(
    "script",
    [
        "tools.exec_command({cmd: atob('bHM=')})",
        "tools.exec_command({cmd: `ls ${load('a')}`})",
        "tools.exec_command(load('a'))",
        "let c = 'ls'; while (a) { tools.exec_command({cmd: c}); c = b }",
        "const o = {cmd: 'ls'}; const p = o; p.cmd = x; tools.exec_command(o)",
        "const o = {cmd: 'ls'}; Object.assign(o, x); tools.exec_command(o)",
        "const a = ['ls']; a.push(x); a.map(cmd => tools.exec_command({cmd}))",
        "var c = 'ls'; { var c = x } tools.exec_command({cmd: c})",
        "const run = cmd => tools.exec_command({cmd}); run('ls'); load('a').map(run)",
        "const {exec_command} = tools; exec_command({cmd: 'ls'})",
        "tools[name]({cmd: 'ls'})",
        "eval(x)",
        "globalThis['to' + 'ols'].exec_command({cmd: 'ls'})",
        "tools.apply_patch(load('a'))",
        "tools.write_stdin(load('a'))",
        "tools.exec_command({cmd: 'ls'",
    ],
)
def test_a_script_that_computes_its_command_is_opaque(script):
    assert judged("exec", script) == "opaque"


def test_own_tools_override_and_reach_into_lists():
    tools = ToolTable({"job_*": ToolUse(run=["steps.script"]), "bash": ToolUse(read=["path"])})
    arguments = {"steps": [{"script": "ls"}, {"script": ["git", "push"]}]}
    assert judged("Job_run", arguments, tools) == "publishing"
    assert judged("bash", {"command": "git push"}, tools) == "released"
    assert [(each.form, each.path) for each in tools.commands_in("job_a", json.dumps(arguments))] == [
        ("shell", ("steps", 0, "script")),
        ("argv", ("steps", 1, "script")),
    ]
    assert (tools.knows("job_a"), tools.knows("Read"), tools.knows("other")) == (True, True, False)


@pytest.mark.parametrize(
    "text",
    [
        "<environment_context>\n  <cwd>/srv/my app</cwd>",
        " - Primary working directory: /srv/my app\n",
        "<env>\r\nWorking directory: /srv/my app/\r\n",
        "I'm currently working in the directory: /srv/my app\n",
        "# Current Workspace Directory (/srv/my app) Files",
    ],
)
def test_the_project_is_found(text):
    assert (project_in(text), project_in(text.replace("/srv", "srv").replace("(", ""))) == ("/srv/my app", "")


def test_rules_load_no_parser():
    code = (
        "import sys; from handrail.effects import matching, reading; matching.Matcher(run=['a'], pack=matching.PACKS);"
        "sys.exit('tree_sitter' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_each_built_in_tool_stands_once_in_lower_case():
    names = [name for shape in files.load("tools.toml", dict[str, list[Shape]])["tool"] for name in shape.names]
    assert sorted(names) == sorted({name.lower() for name in names})


def test_a_misspelt_key_in_a_data_file_is_named(tmp_path, monkeypatch):
    (tmp_path / "tools.toml").write_text('[[tool]]\nnames = "a"\nrunn = "b"')
    monkeypatch.setattr(files, "DATA", tmp_path)
    with pytest.raises(ValueError, match=r"tools\.toml.*runn"):
        files.load("tools.toml", dict[str, list[Shape]])
