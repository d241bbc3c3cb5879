import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest

from tests.support.gateway import HANDRAIL, eventually
from tests.support.processes import is_running, logged

# It makes a worker do, while it starts, what a file beside the policy says.
STAGE = """
import os, pathlib, time
from handrail import Stage

class Starting(Stage):
    def prepare(self):
        orders = pathlib.Path(__file__).with_name("orders")
        orders.with_name(f"starting-{os.getpid()}").touch()
        while orders.read_text() == "wait":
            time.sleep(0.01)
        if orders.read_text() == "fail":
            raise RuntimeError("no licence")
        if orders.read_text() == "crash":
            os._exit(7)

    async def wrap_model_call(self, call, proceed):
        if call.messages[-1].text == "hang":
            time.sleep(600)
        return await proceed(call)
"""
IMPATIENT = [
    sys.executable,
    "-c",
    "from handrail.server import supervisor; supervisor.HUNG_SECONDS = 8; supervisor.CLEAN_UP_SECONDS = 3\n"
    "from handrail.cli import main; raise SystemExit(main())",
]


@pytest.fixture
def orders(tmp_path):
    (tmp_path / "starting.py").write_text(STAGE)
    (tmp_path / "orders").write_text("")
    return tmp_path / "orders"


@pytest.fixture
def policy(write_policy, on_redis, orders):
    return write_policy({"use": "starting:Starting"}, **on_redis)


def started(gateway, count):
    eventually(lambda: len(logged(gateway.output, "worker_started")) >= count, 45)
    return [line["pid"] for line in logged(gateway.output, "worker_started")]


def starting(folder: Path):
    return {int(file.name.partition("-")[2]) for file in folder.glob("starting-*")}


@pytest.mark.slow
def test_a_worker_that_dies_as_it_starts_holds_up_no_other(spawn, policy, orders):
    gateway = spawn("--policy", policy, "--workers", 2)
    first, second = started(gateway, 2)
    orders.write_text("wait")
    os.kill(first, signal.SIGKILL)
    (third,) = eventually(lambda: starting(orders.parent) - {first, second})
    os.kill(third, signal.SIGKILL)
    os.kill(second, signal.SIGKILL)
    orders.write_text("")
    assert all(map(is_running, started(gateway, 4)[2:]))
    assert [line["restart_in"] for line in logged(gateway.output, "worker_died")] == [0, 0, 0]
    assert gateway.ask("hi").content == "ok"


def test_while_the_policy_is_broken_the_others_serve_and_a_dead_worker_waits(spawn, policy, orders):
    gateway, good = spawn("--policy", policy, "--workers", 2), policy.read_text()
    workers = started(gateway, 2)
    policy.write_text("stages: [")
    eventually(lambda: len(logged(gateway.output, "policy_reload_failed")) == 2)
    os.kill(workers[0], signal.SIGKILL)
    eventually(lambda: logged(gateway.output, "worker_not_started"))
    assert (gateway.ask("hi").content, gateway.metric("policy_valid")) == ("ok", 0)
    policy.write_text(good)
    started(gateway, 3)
    assert len(logged(gateway.output, "worker_died")) == 1


@pytest.mark.slow
def test_restarts_that_keep_failing_slow_down_and_sigterm_still_stops_all(spawn, policy, orders):
    gateway = spawn("--policy", policy, "--workers", 2)
    workers = started(gateway, 2)
    orders.write_text("fail")
    os.kill(workers[0], signal.SIGKILL)
    eventually(lambda: len(logged(gateway.output, "worker_died")) >= 3, 60)
    orders.write_text("wait")
    last = logged(gateway.output, "worker_died")[2]
    assert (last["restart_in"], "no licence" in last["problems"][0], gateway.ask("hi").content) == (1, True, "ok")
    eventually(lambda: len(starting(orders.parent)) == 5)
    gateway.process.terminate()
    assert gateway.process.wait(30) == 0
    assert not any(map(is_running, starting(orders.parent)))


@pytest.mark.slow
def test_a_hung_worker_is_replaced_and_does_not_hold_up_a_stop(spawn, policy):
    gateway = spawn("--policy", policy, "--workers", 2, command=IMPATIENT)
    with suppress(httpx2.TimeoutException):
        body = {"model": "m", "messages": [{"role": "user", "content": "hang"}]}
        gateway.http.post("/v1/chat/completions", json=body, timeout=1)
    workers = started(gateway, 3)
    assert not is_running(logged(gateway.output, "worker_hung")[0]["pid"])
    os.kill(workers[-1], signal.SIGSTOP)
    gateway.process.terminate()
    assert gateway.process.wait(30) == 0
    assert not any(map(is_running, workers))


def test_workers_stop_when_the_supervisor_is_killed(spawn, policy, orders, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(orders.parent))  # Nobody is left to remove the metrics' folder.
    gateway = spawn("--policy", policy, "--workers", 2)
    workers = started(gateway, 2)
    orders.write_text("wait")
    os.kill(workers[0], signal.SIGKILL)
    eventually(lambda: len(starting(orders.parent)) == 3)
    gateway.process.kill()
    eventually(lambda: not any(map(is_running, starting(orders.parent))))


@pytest.mark.parametrize(
    ("workers", "order", "cause"),
    [
        (1, "fail", "no licence"),
        pytest.param(2, "fail", "no licence", marks=pytest.mark.slow),
        pytest.param(2, "crash", "status 7", marks=pytest.mark.slow),
    ],
)
def test_a_first_start_that_cannot_work_exits_with_its_cause(policy, orders, workers, order, cause):
    orders.write_text(order)
    command = [*HANDRAIL, "serve", "--port", "0", "--policy", policy, "--workers", str(workers)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=90)
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr.splitlines()[-1] and "Traceback" not in done.stderr
