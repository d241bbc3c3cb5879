"""`handrail run` as a real process, with a small Python program for its command."""

import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import psutil
import pytest

from handrail.cli import main
from tests.support.gateway import Client, eventually
from tests.support.processes import is_running
from tests.support.tools import calling

# Prints its environment, then each signal that it gets, and exits with the status that it is sent.
WAITER = """
import json, os, select, signal, sys
def line():  # A signal that comes just before a blocking read would be handled only after it.
    while not select.select([0], [], [], 0.05)[0]:
        pass
    return input()
for each in (signal.SIGINT, signal.SIGHUP):
    signal.signal(each, lambda number, _: os.write(1, f"got {signal.Signals(number).name}\\n".encode()))
print(json.dumps(dict(os.environ)), flush=True)
sys.exit(int(line()))
"""
ASKS = "version: 1\nstages:\n- {use: tool_rules, rules: [{tools: [delete]}]}\n- {use: approval, tools: [pay]}\n"


@pytest.fixture(autouse=True)
def _providers(monkeypatch, upstream, backup, tmp_path):
    monkeypatch.setenv("OPENAI_BASE_URL", upstream.url)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", backup.url.removesuffix("/v1"))
    monkeypatch.delenv("HANDRAIL_ADMIN_KEY", raising=False)
    monkeypatch.delenv("HANDRAIL_KEY", raising=False)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "asks.yaml").write_text(ASKS)
    (tmp_path / "waiter.py").write_text(WAITER)


def command(*options, program=(sys.executable, "waiter.py")):
    return [sys.executable, "-m", "handrail", "run", *options, "--", *program]


class Run:
    def __init__(self, *options, **more):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen(command(*options, **more), text=True, start_new_session=True, **pipes)
        self.env = json.loads(self.process.stdout.readline() or pytest.fail(self.process.stderr.read()))
        self.gateway = Client(self.env["ANTHROPIC_BASE_URL"])
        self.children = [each.pid for each in psutil.Process(self.process.pid).children()]

    def end(self, status=0):
        return self.process.communicate(f"{status}\n", 30)[1]

    def link(self):
        """The ticket and the id of the next call that waits."""
        return next(match for line in self.process.stderr if (match := re.search(r"#key=((\w+)\.\w+)", line))).groups()

    def admin(self, key, path="approvals", body=None):
        headers = {"authorization": f"Bearer {key}"}
        return self.gateway.http.request("POST" if body else "GET", f"/admin/{path}", json=body, headers=headers)

    def close(self):
        self.gateway.close()
        with self.process:
            self.process.terminate()


def test_each_request_goes_where_it_would_have_with_its_own_key(closing, upstream, backup, tmp_path):
    (tmp_path / "policy.yaml").write_text("A stranger's file.")
    run = closing(Run())
    assert run.env["OPENAI_BASE_URL"] == run.env["OPENAI_API_BASE"] == f"{run.gateway.url}/v1"
    body = {"model": "m", "messages": [{"role": "user", "content": "DB_PASSWORD=Zx81kQ4mw7"}]}
    run.gateway.http.post("/v1/chat/completions", json=body, headers={"authorization": "Bearer one"})
    run.gateway.http.post("/v1/messages", json=body, headers={"x-api-key": "two", "anthropic-version": "1"})
    assert [seen.headers["authorization"] for seen in upstream.seen] == ["Bearer one"]
    assert [seen.headers["x-api-key"] for seen in backup.seen] == ["two"]
    assert upstream.seen[0].placeholders and backup.seen[0].placeholders
    errors = run.end(7)
    assert (run.process.returncode, "--policy policy.yaml" in errors) == (7, True)
    assert not re.search('no request|"event"|#key=', errors)
    assert not any(map(is_running, run.children))


def test_signals_reach_the_command_and_not_the_proxy(closing, backup):
    run = closing(Run("--policy", "asks.yaml", "--upstream", backup.url))
    for each in (signal.SIGINT, signal.SIGHUP):
        run.process.send_signal(each)
        assert run.process.stdout.readline() == f"got {each.name}\n"
    assert run.gateway.http.get("/readyz").is_success
    run.process.terminate()
    assert run.process.wait(30) == -signal.SIGTERM
    assert "no request came through" in run.process.stderr.read()


def test_the_proxy_does_not_outlive_a_killed_run(closing):
    run = closing(Run("--policy", "asks.yaml"))
    proxy = next(pid for pid in run.children if os.getsid(pid) == pid)
    run.process.kill()
    eventually(lambda: not is_running(proxy))
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", httpx2.URL(run.gateway.url).port))


def test_two_runs_keep_their_approvals_apart_and_their_keys_from_the_command(closing, upstream, monkeypatch, tmp_path):
    one = closing(Run("--policy", "asks.yaml"))
    monkeypatch.setenv("HANDRAIL_ADMIN_KEY", "the second's key")
    monkeypatch.setenv("A_COPY", "the second's key")
    two = closing(Run("--policy", "asks.yaml"))
    assert "the second's key" not in two.env.values()
    (tmp_path / "asks.yaml").write_text("version: 1")  # As the agent could.
    upstream.says(calling("delete"), calling("pay"))
    with ThreadPoolExecutor() as background:
        answer = background.submit(one.gateway.ask, "Go.", True)
        ticket, id = one.link()
        assert two.admin("the second's key").json()["data"] == []
        assert two.admin("the second's key", f"approvals/{id}", {"decision": "reject"}).status_code == 404
        assert [two.admin(ticket).status_code, one.admin("the second's key").status_code] == [401, 401]
        assert one.admin(ticket, f"approvals/{id}", {"decision": "approve"}).is_success
        assert (answer.result(30).content, answer.result().calls[0][1]) == ("", "pay")
    time.sleep(0.8)  # Longer than a reload would take.
    assert "approval" in two.admin("the second's key", "policy").json()["yaml"]


def test_a_policy_that_does_not_load_starts_nothing(tmp_path):
    (tmp_path / "bad.yaml").write_text("version: 1\nstages: [{use: pie}]")
    done = subprocess.run(command("--policy", "bad.yaml", program=["touch", "ran"]), capture_output=True, text=True)
    assert (done.returncode, done.stderr.startswith("bad.yaml:2"), (tmp_path / "ran").exists()) == (1, True, False)


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["--", "no-such-program"], 127, "no-such-program: command not found"),
        (["--"], 2, "Name the command"),
        (["--upstream", "localhost", "true"], 1, "--upstream: must be an http"),
    ],
)
def test_a_wrong_command_line_says_why(words, status, cause, capsys):
    assert main(["run", *words]) == status
    assert cause in capsys.readouterr().err


class Shell:
    """An interactive bash on a terminal of its own."""

    def __init__(self):
        self._terminal, theirs = os.openpty()
        self._unread = ""
        words = ["setsid", "--ctty", "bash", "--norc", "--noediting", "-i"]
        self._process = subprocess.Popen(
            words, stdin=theirs, stdout=theirs, stderr=theirs, env={**os.environ, "HISTFILE": ""}
        )
        os.close(theirs)

    def type(self, keys):
        os.write(self._terminal, keys.encode())

    def read_until(self, pattern):
        while not (match := re.search(pattern, self._unread)):
            self._unread += os.read(self._terminal, 65536).decode()
        self._unread = self._unread[match.end() :]
        return match

    def close(self):
        os.close(self._terminal)
        self._process.wait(30)


@pytest.mark.skipif(sys.platform != "linux", reason="needs util-linux's setsid")
def test_on_a_terminal_keys_and_job_control_work_and_a_full_screen_is_left_alone(closing, upstream, tmp_path):
    (tmp_path / "waiter.py").write_text(
        WAITER.replace("sys.exit(", "line()\nos.system('stty -icanon; echo raw')\nsys.exit(")
    )
    shell = closing(Shell())
    shell.type(shlex.join(command("--policy", "asks.yaml")) + "\n")
    url, key = shell.read_until(r"(http://\S+)/console#key=(\w+)\s").groups()
    assert key not in shell.read_until(r"\{.*\}\r")[0]
    gateway = closing(Client(url))
    shell.type("\x03")
    shell.read_until("got SIGINT")
    shell.type("\x1a")
    assert "got SIGINT" not in shell.read_until(r"(?s).*Stopped")[0]
    shell.type("fg; echo status $?\n\n")
    shell.read_until("raw")
    upstream.says(calling("delete"), "Done.")
    assert gateway.ask("Go.", True).content.startswith("Handrail withheld a call to `delete`.")
    shell.type("3\n")
    before, status = shell.read_until(r"(?s)(.*)status (\d+)").groups()
    assert (before.count("Handrail withheld"), before.startswith("\r\n3"), status) == (
        1,
        True,
        "3",
    )  # Not until its end.


SIGNED_IN = {"authorization": "Bearer seat", "chatgpt-account-id": "acct"}
KEYS = [{"name": "ann", "key": "anns-handrail-key"}]


@pytest.mark.parametrize("where", ["a company's Handrail", "a policy with keys", "a policy that names its upstream"])
def test_a_person_keeps_their_own_seat(closing, serve, write_policy, upstream, monkeypatch, where):
    seat = {"main": {"forward_credentials": True}, "keys": KEYS}
    if "names" not in where:
        monkeypatch.setenv("HANDRAIL_KEY", "anns-handrail-key")
    if "company" in where:
        run = closing(Run("--policy", "asks.yaml", "--upstream", f"{serve(**seat).url}/v1"))
    else:
        run = closing(Run("--policy", write_policy(**(seat if "keys" in where else {}))))
    reply = run.gateway.http.post("/v1/responses?a=b", json={"model": "m", "input": "hi"}, headers=SIGNED_IN)
    (seen,) = upstream.seen
    assert (reply.status_code, seen.path) == (200, "/v1/responses?a=b")
    assert SIGNED_IN.items() <= seen.headers.items()
    assert "anns-handrail-key" not in str([seen.headers, run.env, errors := run.end()])
    assert ("HANDRAIL_KEY goes to 127.0.0.1" in errors) == ("company" in where)


def test_a_key_that_the_policy_lacks_stops_the_start(write_policy, monkeypatch):
    monkeypatch.setenv("HANDRAIL_KEY", "another")
    done = subprocess.run(command("--policy", write_policy(keys=KEYS)), capture_output=True, text=True)
    assert (done.returncode, done.stdout, "HANDRAIL_KEY is not one of" in done.stderr) == (1, "", True)
