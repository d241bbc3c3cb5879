import json
import os
import secrets
import socket
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import openai
import psutil
import pytest
import yaml

from handrail.policy.loading import Source
from handrail.policy.problems import PolicyError
from handrail.stages.toolsets.sandbox import Sandbox
from handrail.testing import Say, failure, tool_use, user
from handrail.testing.replies import Raw
from tests.support.clients import every_dialect
from tests.support.executors import leave_during, run
from tests.support.gateway import eventually
from tests.support.tools import results, run_agent

SHELL = {"use": "shell"}
SANDBOXES = {
    "bubblewrap": {},
    "docker": {"sandbox": "docker", "image": "debian:12"},
    "sh only": {"sandbox": "docker", "image": "no-bash"},
}


@pytest.fixture
def docker_log(tmp_path, monkeypatch):
    # With this Python, which starts in a third of the time that a version manager's shim takes.
    for folder in (Path(sys.executable).parent, Path(__file__).parents[2] / "support"):
        monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    monkeypatch.setenv("DOCKER_LOG", str(log := tmp_path / "docker.log"))
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


@pytest.fixture
def start(serve, upstream):
    def start(*others, settings=None, **options):
        gateway = serve({**SHELL, **options}, *others, **(settings or {}))

        def sh(command, session="s"):
            return run(gateway, upstream, "shell", session=session, command=command)

        sh.gateway = gateway
        return sh

    return start


@pytest.fixture(params=SANDBOXES)
def any_sandbox(request, docker_log):
    return SANDBOXES[request.param]


def sleeper():
    """A command, and a check of whether it is running."""
    seconds = str(10**6 + secrets.randbelow(10**6))
    return f"sleep {seconds}", lambda: any(
        each.info["cmdline"] == ["sleep", seconds] for each in psutil.process_iter(["cmdline"])
    )


def test_files_directory_and_variables_last_and_sessions_are_apart(start, any_sandbox):
    sh = start(**any_sandbox, startup=["export GREETING=你好", "echo ready > /tmp/started"])
    assert sh("mkdir a && cd a && echo text > f && X='1 2' && twice() { echo $1$1; }") == "(no output)"
    assert sh('pwd; cat f /tmp/started; echo "$X $GREETING"; twice z') == "/workspace/a\ntext\nready\n1 2 你好\nzz"
    assert sh('pwd; ls -A; echo "[$X]"', session="another") == "/workspace\n[]"


@every_dialect
def test_an_inferred_session_keeps_its_shell_and_a_like_conversation_gets_another(serve, upstream, stream):
    gateway = serve(SHELL)
    for _ in range(2):
        history = []
        for turn in range(2):
            upstream.says(Say(calls=[tool_use("shell", command="echo x >> f; wc -l < f")]), secrets.token_hex(8))
            _, history = run_agent(gateway, f"Turn {turn}.", stream, history=history)
        assert results(upstream.seen[-1]) == ["1", "2"]


def test_callers_do_not_share_a_session_of_one_name(start, upstream):
    sh = start()
    sh("echo mine > f")
    upstream.says(Say(calls=[tool_use("shell", command="ls")]), "Done.")
    sh.gateway.ask("Go.", session="s", headers={"authorization": "Bearer other"})
    assert upstream.seen[-1].last == "(no output)"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("echo out; echo err >&2; echo dev > /dev/stderr; printf end; false", "out\nerr\ndev\nend\nExit code 1."),
        ("cat; read line; echo got $?", "got 1"),
        ("echo before; exit 3", "before\nThe shell exited with code 3"),
        ("set -e; false; echo no", "The shell exited with code 1"),
        ("exec true", "The shell exited with code 0"),
        ("kill -9 $$", "The shell exited with code 137"),
        ("echo early; sleep 600", "early\nThe command timed out after 1 s"),
        ("trap '' TERM INT; while :; do :; done", "timed out"),
        ("kill -STOP $$", "timed out"),
        ("kill 0", "The shell exited"),
        ("set -e; true", "(no output)"),
        ("yes", "The command wrote over 16 MB"),
        ("seq 100000", "100000"),
        ("echo 'unclosed", "Exit code 2."),
        ("cat <<END\n'a' \"b\" \\\\ %s\nEND", "'a' \"b\" \\ %s"),
        ("printf '\\377\\000ok'", "\ufffd\0ok"),
        ("exec >/dev/null 2>&1 9>&-; IFS=x; set -uC; PATH=", "(no output)"),
        ("sleep 600 &", "(no output)"),
        ("rm -rf /dev/shm/.shell* /tmp/*", "(no output)"),
    ],
    ids=lambda each: each[:20],
)
# Under Docker, the same bash reads the command as under bubblewrap.
@pytest.mark.parametrize(
    "any_sandbox", ["bubblewrap", "sh only", pytest.param("docker", marks=pytest.mark.slow)], indirect=True
)
def test_an_awkward_command_gives_a_clear_result_and_the_next_one_works(start, any_sandbox, command, expected):
    sh = start(**any_sandbox, timeout="1s" if "timed out" in expected else "60s")
    sh("mkdir a; cd a; echo kept > f; X=plain; export Y=exported")
    said = sh(command)
    assert expected in said and len(said) < 34_000
    assert sh('pwd; /bin/cat f; echo $X; /bin/sh -c "echo \\$Y"') == "/workspace/a\nkept\nplain\nexported"


def test_bad_arguments_are_a_result(start, upstream):
    sh = start()
    assert all("must be a string" in sh(command) for command in (["ls"], None, "a\0b", "x" * (2 << 20)))
    assert sh(": " + "x" * 200_000 + "; echo long") == "long"


def test_it_sees_nothing_of_the_proxy_and_cannot_change_the_system(start, any_sandbox, monkeypatch, tmp_path):
    monkeypatch.setenv("CANARY", "tweet")
    sh = start(**any_sandbox)
    assert sh("id -u") not in ("0", "")
    assert "tweet" not in sh("env; cat /proc/*/environ")
    assert "pytest" not in sh("cat /proc/*/cmdline") and int(sh("ls -d /proc/[0-9]* | wc -l")) < 10
    assert sh(f"ls -d {sh.gateway.policy} {Path.home()} {Path.cwd()} /etc/shadow /tmp 2>/dev/null; true") == "/tmp"
    assert (
        sh("for path in /x /usr/x /etc/x /dev/x /tmp/x x; do touch $path 2>/dev/null && echo $path; done")
        == "/tmp/x\nx"
    )
    assert sh("echo 1 2 | awk '{print $2}'") == "2"


def test_the_proxys_own_folders_are_hidden_even_under_usr():
    def listing(*private):
        sandbox = Sandbox("bubblewrap", "", False, 1 << 30, 64, 1 << 20, private)
        ours, theirs = socket.socketpair()
        with ours, theirs:
            started = sandbox.start(theirs)
            ours.sendall(b"ls /usr/share | wc -l\n")
            count = int(ours.recv(100))
            started.stop()
        return count

    assert listing("/usr/share", "/usr/share/doc") == 0 < listing()


@pytest.mark.parametrize("network", [False, True])
def test_there_is_a_network_only_if_allowed(start, backup, network):
    port = backup.url.split(":")[2].partition("/")[0]
    assert ("connected" in start(network=network)(f": </dev/tcp/127.0.0.1/{port} && echo connected")) == network


def test_memory_disk_and_processes_are_limited(start):
    sh = start(memory="64MB", disk="1MB", processes=16, timeout="3s")
    assert "memory exhausted" in sh("ulimit -d unlimited; dd if=/dev/zero of=/dev/null bs=200M count=1")
    assert sh("for at in /tmp .; do head -c 5M /dev/zero > $at/big; done").count("No space left") == 2
    assert "Resource temporarily unavailable" in sh("for n in $(seq 40); do sleep 600 & done")
    assert (sh("rm big; echo still here"), "Exit code" in sh("unshare --user true")) == ("still here", True)


def test_a_timeout_and_a_client_that_leaves_stop_the_command(start, upstream, any_sandbox):
    command, is_running = sleeper()
    sh = start(**any_sandbox, timeout="2s", settings={"keep_alive": "50ms", "store": "memory"})
    assert "timed out" in sh(f"setsid {command} & {command}")
    eventually(lambda: not is_running())
    sh = start(**any_sandbox, timeout="10m", settings={"keep_alive": "50ms"})
    leave_during(sh.gateway, upstream, tool_use("shell", command=f"echo kept > f; {command}"), is_running)
    eventually(lambda: not is_running())
    assert sh("cat f") == "kept"


def test_a_sessions_parallel_calls_run_in_order(serve, upstream):
    upstream.says(
        Say(calls=[tool_use("shell", command=f"sleep 0.0{9 - n}; echo -n {n} >> f; cat f") for n in range(3)]), "Done."
    )
    serve(SHELL).ask("Go.")
    assert results(upstream.seen[1]) == ["0", "01", "012"]


def test_an_idle_shell_is_reaped_and_the_model_is_told(start):
    command, is_running = sleeper()
    sh = start(idle_timeout="500ms")
    sh(f"echo x > f; {command} & sleep 0.1")
    eventually(lambda: not is_running())
    assert sh("ls") == "(This ran in a new shell. The files and variables of earlier commands are gone.)"


def test_past_the_cap_the_longest_idle_shell_goes_and_a_busy_one_never_does(start, upstream):
    sh = start(max_shells=2)
    for session in "abac":
        sh(f"touch {session}", session)
    assert (sh("ls", "a"), "new shell" in sh("ls", "b")) == ("a", True)

    command, is_running = sleeper()
    sh = start(max_shells=1, timeout="3s")
    upstream.says(Say(calls=[tool_use("shell", command=command)]))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(sh.gateway.ask, "Go.")
        eventually(is_running)
        assert "Every shell is in use" in sh("true", "late")


def test_shells_survive_a_reload_and_end_with_the_proxy(spawn, write_policy, upstream):
    command, is_running = sleeper()
    policy = write_policy(SHELL)
    gateway = spawn("--policy", policy)
    run(gateway, upstream, "shell", command=f"X=kept; {command} &")
    policy.write_text(yaml.safe_dump({**yaml.safe_load(policy.read_text()), "stages": [{**SHELL, "timeout": "9s"}]}))
    eventually(lambda: gateway.metric("policy_reloads_total", result="ok"))
    assert (run(gateway, upstream, "shell", command="echo $X"), is_running()) == ("kept", True)
    gateway.process.kill()
    eventually(lambda: not is_running())


def test_a_failed_start_up_command_is_a_result_that_shows_none_of_it(start):
    said = start(startup=["true", "echo s3cret; false"])("echo hi")
    assert ("start-up command 2 failed. Exit code 1." in said, "s3cret" in said, "hi" in said.split()) == (
        True,
        False,
        False,
    )


def test_output_is_masked_and_commands_get_real_values(start, upstream):
    sh = start({"use": "pii"})
    upstream.says(
        lambda seen: Say(calls=[tool_use("shell", command=f"echo {seen.placeholders[0]} | sed s/ann/bo/")]),
        lambda seen: seen.last,
    )
    assert sh.gateway.ask("I am ann@x.org").content == "bo@x.org"
    assert not any("@" in seen.text for seen in upstream.seen)


def test_the_docker_command_line(start, docker_log):
    sh = start(**SANDBOXES["docker"], memory="64MB", processes=50)
    sh("true")
    sh.gateway.close()
    *_, started, removed = docker_log()
    line = " ".join(started)
    wanted = (
        "--read-only",
        "--user 65534:65534",
        "--network none",
        "--cap-drop ALL",
        "--memory 67108864",
        "--pids-limit 50",
    )
    assert [each for each in wanted if each not in line] == []
    assert removed == ["rm", "--force", started[started.index("--name") + 1]]


@pytest.mark.parametrize(
    ("options", "path", "cause"),
    [
        ({}, "empty", "no bubblewrap sandbox can start here: 'bwrap' is not on PATH"),
        ({}, "broken", "no bubblewrap sandbox can start here: bwrap: No permissions"),
        ({"sandbox": "docker", "image": "missing:image"}, None, "Unable to find image"),
        ({"sandbox": "docker"}, None, "'sandbox: docker' and an 'image' together"),
        ({"sandbox": "docker", "image": "--privileged"}, None, "must match"),
        ({"sandbox": "host"}, None, "unknown value 'host'"),
    ],
)
def test_with_no_sandbox_the_policy_does_not_load(write_policy, docker_log, monkeypatch, options, path, cause):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        if path == "broken":
            Path(folder, "bwrap").write_text("#!/bin/sh\necho bwrap: No permissions >&2; exit 1")
            Path(folder, "bwrap").chmod(0o755)
        if path:
            monkeypatch.setenv("PATH", folder)
        with pytest.raises(PolicyError, match=cause):
            Source(write_policy({**SHELL, **options})).load()


def test_everyday_commands_do_no_lasting_harm(start):
    sh = start(processes=16, timeout="2s")
    assert "localhost" in sh("cd /tmp; A=1; echo kept > f; set -e; getent hosts localhost")
    assert sh("[ -f nope ] && echo yes") == "Exit code 1."
    assert "exited" in sh("for name in /proc/[0-9]*; do kill ${name#/proc/}; done; kill $$")
    assert "No space" in sh("B=2; head -c 99M /dev/zero > /dev/shm/full")
    sh("exit")
    assert sh("rm /dev/shm/full; echo $A; cat f") == "1\nkept"
    while "timed out" not in sh("sleep 600 &"):
        pass
    assert sh("echo $A $PWD") == "1 /tmp"


def test_two_continued_replies_to_one_request_get_a_shell_each(serve, upstream, any_store):
    gateway, opening = serve(SHELL, **any_store), [user("Hi.")]
    upstream.says(lambda _: secrets.token_hex(8))
    opening += [gateway.ask(opening).message, user("Start.")]
    for command, reply in zip(("echo mine > f", "ls"), [gateway.ask(opening).message for _ in range(2)], strict=True):
        upstream.says(Say(calls=[tool_use("shell", command=command)]), "Done.")
        gateway.ask([*opening, reply, user("Go on.")])
    assert upstream.seen[-1].last.startswith("(This ran in a new shell")


def test_a_shell_is_kept_for_all_of_a_requests_turns(start, upstream):
    sh, gate = start(max_shells=1), threading.Event()
    waiting = lambda seen: Raw([gate, *Say(calls=[tool_use("shell", command="cat f")]).render(seen).steps])  # noqa: E731
    upstream.says(Say(calls=[tool_use("shell", command="echo kept > f")]), waiting)
    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(sh.gateway.ask, "Go.")
        eventually(lambda: len(upstream.seen) == 2)
        assert "Every shell is in use" in sh("true", "other")
        upstream.says(lambda seen: seen.last)
        gate.set()
        assert asking.result().content == "kept"


def test_an_sdk_does_not_retry_a_request_whose_command_has_run(serve, upstream):
    upstream.says(Say(calls=[tool_use("shell", command="true")]), failure(500))
    with pytest.raises(openai.InternalServerError):
        serve(SHELL).sdk.with_options(max_retries=2).chat.completions.create(model="m", messages=[user("Go.")])
    assert len(upstream.seen) == 2


def test_a_tool_that_is_no_longer_offered_is_not_released(serve, upstream):
    gateway = serve({**SHELL, "when": "user_text == 'Go.'"})
    run(gateway, upstream, "shell", command="true")
    upstream.says(Say(calls=[tool_use("shell", command="true")]), lambda seen: seen.last)
    assert "not available" in gateway.ask("Thanks.", session="s").content


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_a_restart_keeps_only_the_files_and_runs_the_start_up_again(serve, upstream, docker_log, sandbox):
    gateway = serve({**SHELL, **SANDBOXES[sandbox], "startup": ["mkdir once", "echo up >> starts; export A=start"]})
    call = partial(run, gateway, upstream, "shell")
    call(command="export A=changed B=set; f() { :; }; cd once; sleep 600 & echo $! > ../pid")
    said = call(restart=True)
    assert "was restarted" in said and "start-up command 1 failed" in said and "command 2" not in said
    after = call(command='echo "$A,$B"; ls -d once; cat starts; command -v f; kill -0 "$(cat pid)" 2>/dev/null')
    assert after == "start,\nonce\nup\nup\nExit code 1."


def test_a_restart_takes_no_command_and_needs_no_earlier_shell(serve, upstream):
    rules = {"use": "tool_rules", "rules": [{"pack": "destructive"}]}
    gateway = serve({**SHELL, "startup": ["echo up >> starts"]}, rules)
    call = partial(run, gateway, upstream, "shell")
    assert "not both" in call(restart=True, command="ls")
    assert "was restarted" in call(restart=True)
    assert call(restart=False, command="cat starts") == "up"
