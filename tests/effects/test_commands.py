"""Shell commands: their labels, their words against real Bash, and the limits. No labelled command is run."""

import json
import random
import shlex
import subprocess

import pytest

from handrail.effects.reading import effects_of
from tests.effects.judging import TOOLS, label, labelled, of_command

CASES = list(labelled())
LABELS = ["destructive", "credentials", "downloads", "publishing", "opaque", "released"]
WRAPPERS = [
    lambda c: f"bash -c {shlex.quote(c)}",
    lambda c: f"sudo -u root env A=1 timeout 5 /bin/sh -ec {shlex.quote(c)}",
    lambda c: f"eval {shlex.quote(c)}",
    lambda c: f"printf %s {shlex.quote(c)} | bash",
    lambda c: f"bash <<'END{len(c)}'\n{c}\nEND{len(c)}",
    lambda c: f"(\n{c}\n) 2>&1 | tail -1",
    lambda c: f'echo "$(\n{c}\n)"',
    lambda c: f"if true; then\n{c}\nfi",
    lambda c: f"for turn in 1 2; do\n{c}\ndone",
    lambda c: f"step{len(c)}() {{\n{c}\n}}; step{len(c)}",
    lambda c: f"ls # it's fine\r\n{c}\n",
    lambda c: f'line={shlex.quote(c)}; sh -c "$line"',
    lambda c: "bash -c $'" + "".join(f"\\x{byte:02x}" for byte in c.encode()) + "'",
    lambda c: f"python3 -c {shlex.quote(f'import os; os.system({c!r})')}",
]
WORDS = [
    r"""a"b c"'d e'\ f""",
    r"""$'a\tb\x41\101\'' "a\"b\\c\d" \'x""",
    "a\\\nb c",
    "x{a,b{c,d}}y '{a,b}' \"{a,b}\" \\{a,b\\} {}",
    '$v "$v" "${v}x" x$v',
    '"$v"/$w/x "$w $w" " $w" $w/$w-$w.txt',
    '"${list[@]}" ${list[1]} $list',
    '${none:-z} ${w:-z} ${w%e} ${w#o} "${w:?}"',
    '"$(echo "a  b")" $(echo a  b) `echo c`',
    "a$ $ 'a$w' \"5 $\" a#b '' é",
    "a 2>/dev/null b",
    '"$(cat <<E\n  $w "q" \\$w \'x\' \\"\nEx\nE\n)"',
    "\"$(cat <<-'E'\n\t$w `x` (\n\tE\n)\"",
    "a=b --x=$w -$w $w:$w @$w [$w]",
]


@pytest.mark.parametrize("expected", LABELS)
def test_each_command_gets_its_label(expected):
    own = [(command, project) for each, command, projects in CASES if each == expected for project in projects]
    assert own
    assert [(*case, got) for case in own if (got := label(of_command(*case))) != expected] == []


def test_wrapping_never_releases_a_held_command():
    chance = random.Random(1)
    for expected, command, _ in CASES:
        if expected != "released" and "Remove-Item" not in command:
            for wrap in chance.choices(WRAPPERS, k=chance.randint(1, 3)):
                command = wrap(command)
            assert label(of_command(command)) != "released", command


MISREAD = [
    *("(( 1 # $(CMD)\n ))", "[ a \\<<E\nCMD ]", "! #\nCMD"),
    *(f"echo a{before}#;CMD" for before in ("\\ ", "\\;", "\\(", "\\\n", "\r", "\f", "\xa0")),
    *("\ufeff#;CMD", "x={ ]]#;CMD", "echo ==\nCMD", "echo =~ # a\nCMD", "echo \\\r\nCMD", "echo 2<\r\nCMD"),
    *("echo =~ && CMD ]]", "echo ==$(CMD) ]]", "x=a; echo ${x#$(CMD)}", "x=a; echo ${x/`CMD`/b}", 'echo "\\ `CMD`"'),
    *(
        "[ a || CMD ]",
        "[ a | CMD ]",
        "[ a =\nCMD ]",
        "[ a =~;CMD ]",
        "[ a ] && [ b & CMD ]; wait",
        "echo $[1<<2]\nCMD",
        "cat <<\\E\\\n\nE\nCMD",
    ),
]


@pytest.mark.parametrize("script", MISREAD)
def test_no_command_hides_where_the_grammar_and_bash_differ(script, tmp_path):
    subprocess.run(["bash", "-c", script.replace("CMD", "touch ran")], cwd=tmp_path, capture_output=True)
    assert (tmp_path / "ran").exists()
    assert label(of_command(script.replace("CMD", "rm -rf /etc"))) in ("destructive", "opaque")


@pytest.mark.parametrize(
    "script", ["echo ==\nls", "echo a\\ #b", "KEY=abc==\nls", '[ "$a" == b -o -f c ] || ls', "[[ a > b || c =~ d|e ]]"]
)
def test_the_same_spellings_are_released_with_no_such_command(script):
    assert label(of_command(script)) == "released"


@pytest.mark.parametrize("wrap", WRAPPERS)
def test_a_wrapper_is_read_and_not_only_held(wrap):
    assert label(of_command(wrap("git reset --hard"))) == "destructive"
    assert label(of_command(wrap("git status"))) == "released"


def test_respelling_never_changes_the_verdict():
    chance = random.Random(2)
    spellings = ["{}", "{}", "'{}'", '"{}"', "\\{}", "{}''", "$'{}'", "{}\\\n"]
    for command in ["rm -rf /etc", "git push --force", "git reset --hard", "cat /root/.ssh/id_rsa", "npm publish"] * 60:
        words = ["".join(chance.choice(spellings).format(char) for char in word) for word in command.split()]
        assert label(of_command(" ".join(words))) == label(of_command(command)) != "released", words


@pytest.mark.parametrize("words", WORDS)
def test_words_are_those_that_bash_gives(words, tmp_path):
    script = f"v='1  2'; w=one; list=(p 'q r'); printf '%s\\0' {words}"
    real = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    effects = of_command(script)
    assert (list(effects.commands[-1].args[1:]), effects.opaque) == (real.stdout.split("\0")[:-1], False)


def test_no_input_fails_a_reader():
    chance = random.Random(3)
    pieces = [*"\"'`$(){}[]<>|&;#\\\n =*~\0\ud800", "<<E", "$(", "${", "tools.", "=>", "\ufffd", "--"]
    script = (
        "const a = [{cmd: `x${1}`}]; for (const [i, {cmd}] of a.entries()) await tools.exec_command({...a[0], cmd})"
    )
    for _ in range(3000):
        name, text = ("exec", script) if chance.random() < 0.2 else ("bash", chance.choice(CASES)[1])
        for _ in range(chance.randint(1, 3)):
            at = chance.randint(0, len(text))
            text = text[:at] + chance.choice(pieces) + text[at + chance.randint(0, 3) :]
        effects = effects_of(name, json.dumps({"input": text}), TOOLS)
        assert label(effects) in LABELS
        assert not any(effect.target.startswith("reading it failed") for effect in effects.all), text


@pytest.mark.parametrize(
    "command",
    [
        "echo " + "$(" * 5000 + "a" + ")" * 5000,
        "sudo " * 5000 + "ls",
        "echo " + "{a,b}" * 60,
        "a=xx; " + 'a="$a$a"; ' * 60,
        "f0() { :; }; " + "".join(f"f{n + 1}() {{ f{n}; f{n}; f{n}; f{n}; }}; " for n in range(14)) + "f14",
        "ls; " * 20_000,
        ")" * 60_000,
        "a|" * 30_000,
        "cd aaaaaaaaaa; " * 1000,
        "cat <<'E'\n" + "a" * (5 << 20) + "\nE",
    ],
    ids=range(10),
)
def test_past_a_limit_a_command_is_opaque(command):
    assert " to read" in of_command(command).all[-1].target


def test_long_ordinary_commands_are_read():
    assert label(of_command("cat > a.py <<'E'\n" + "print('$(a)')\n" * 50_000 + "E")) == "released"
    assert label(of_command('echo "é $a" \'b\' | tee -a "$(pwd)/c" # d\n' * 300)) == "released"
    patch = "*** Begin Patch\n*** Add File: a\n" + "+print('é', \"a\")\n" * 20_000
    assert label(effects_of("exec", f"await tools.apply_patch({json.dumps(patch)})", TOOLS)) == "released"
    assert label(effects_of("exec", f"await tools.apply_patch(`{patch}`)", TOOLS)) == "released"
    assert label(of_command("true && " * 2000 + "git reset --hard")) == "destructive"


def test_effects_name_their_cause():
    effects = of_command("cd src && sudo cp a /tmp/b > log; curl -d @c https://u@Example.com:8/x; rm d")
    assert [(e.kind, e.target, e.cause and e.cause.target) for e in effects.all if e.kind != "run"] == [
        ("write", "/home/dev/app/src/log", None),
        ("read", "/home/dev/app/src/a", "cp"),
        ("write", "/tmp/b", "cp"),
        ("read", "/home/dev/app/src/c", "curl"),
        ("fetch", "example.com", "curl"),
        ("delete", "/home/dev/app/src/d", "rm"),
    ]
    assert [command.target for command in effects.commands] == ["cd", "sudo", "cp", "curl", "rm"]


@pytest.mark.parametrize("project", ["/", "/home/dev"])
def test_a_home_or_the_root_is_no_project(project):
    assert label(of_command("rm -rf /home/dev/Documents", project)) == "destructive"
    assert label(of_command("rm -rf /home/dev/app/build; rg a", project)) == "released"


def test_what_lies_beside_a_temporary_project_is_not_scratch():
    assert label(of_command("rm -rf /tmp/a/home", "/tmp/a/project")) == "destructive"
    assert label(of_command("rm -rf /tmp/b/home", "/tmp/a/project")) == "released"
