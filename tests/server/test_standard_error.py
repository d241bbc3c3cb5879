import json
import re
import subprocess
import sys
from collections import Counter

import pytest

from handrail.telemetry.stderr import MAX_WAITING_BYTES
from tests.support.gateway import HANDRAIL, Client

NOISY = """
import logging, sys, warnings
from handrail import Stage

class Noisy(Stage):
    async def wrap_model_call(self, call, proceed):
        for _ in range(100):
            logging.getLogger("library").warning("x" * 10_000)
        warnings.warn(call.messages[-1].text)
        print("and by hand", file=sys.stderr)
        return await proceed(call)
"""


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
@pytest.mark.parametrize("reader", ["stalled", "gone"])
def test_with_no_reader_requests_go_on_and_the_proxy_stops(write_policy, on_redis, tmp_path, closing, workers, reader):
    (tmp_path / "noisy.py").write_text(NOISY)
    policy = write_policy({"use": "noisy:Noisy"}, **on_redis)
    command = [*HANDRAIL, "serve", "--port", "0", "--policy", policy, "--workers", str(workers)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            if reader == "gone":
                process.stderr.close()
            url = next(found[1] for line in process.stdout if (found := re.search(r"listening on (\S+)", line)))
            gateway = closing(Client(url))
            for number in range(workers * MAX_WAITING_BYTES // 1_000_000 + 2):
                assert gateway.post(f"request {number}").status_code == 200
            assert gateway.metric("log_lines_dropped_total") >= 100
            process.terminate()
            assert process.wait(30) == 0
        finally:
            process.kill()


def test_a_reader_gets_every_line_of_several_processes_whole_though_they_exit_at_once():
    script = (
        "import logging, sys; from handrail.telemetry import log; log.configure(); print(flush=True); input()\n"
        "for n in range(200): log.info(sys.argv[1], pad='x' * 50 * n); logging.warning(sys.argv[1])"
    )
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as pipe:
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": pipe.stdin}
        writers = [subprocess.Popen([sys.executable, "-c", script, name], **streams) for name in "abc"]
        pipe.stdin.close()
        for writer in writers:
            writer.stdout.readline()
        for writer in writers:
            writer.stdin.write(b"\n")
            writer.stdin.flush()
        events = Counter(json.loads(line)["event"] for line in pipe.stdout)
    for writer in writers:
        writer.communicate()
    assert events == dict.fromkeys("abc", 400)
