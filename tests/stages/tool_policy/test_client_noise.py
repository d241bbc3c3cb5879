"""`loop_guard` on results and calls in the shapes that coding agents give them."""

import json
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.stages.tool_policy.client_noise import bare_call, bare_result, is_poll
from handrail.testing import Say, tool_use
from tests.stages.tool_policy.test_loop_guard import GUARD, looping
from tests.support.clients import every_dialect
from tests.support.tools import run_agent

pytestmark = pytest.mark.rotate("dialect")


def script(n, *texts, state="completed"):
    head = f"Script {state}\nWall time {n}.1 seconds\nOutput:\n"
    return [{"type": "input_text", "text": text} for text in (head, *texts)]


def command(n, output, **status):
    return {"chunk_id": f"{n:06x}", "wall_time_seconds": n * 1e-7, **(status or {"exit_code": 1}), "output": output}


# Each takes a number that differs on every call, and the command's output.
TEXTS = {
    "codex": lambda n, out: f"Chunk ID: a{n}\nWall time: 0.{n} seconds\nProcess exited with code 1\nOutput:\n{out}",
    "codex, running": lambda n, out: (
        f"Chunk ID: a{n}\nWall time: 1.{n} seconds\nProcess running with session ID {n}\nOutput:\n{out}"
    ),
    "codex, JSON": lambda n, out: json.dumps(command(n, out)),
    "codex, sorted JSON": lambda n, out: json.dumps(command(n, out), sort_keys=True),
    "codex, shell": lambda n, out: f"Exit code: 1\nWall time: {n} seconds\nOutput:\n{out}",
    "codex, shell JSON": lambda n, out: json.dumps(
        {"output": out, "metadata": {"exit_code": 1, "duration_seconds": n}}
    ),
    "codex, script running": lambda n, out: f"Script running with cell ID {n}\nWall time {n}.0 seconds\nOutput:\n{out}",
    "claude code, background": lambda n, out: (
        f"Command running in background with ID: b{n}. Output is being written to: /t/tasks/b{n}.output. {out}"
    ),
    "claude code, timed out": lambda n, out: (
        f"Command did not complete within its 1s timeout and was moved to the background (ID: b{n}). "
        f"Output is being written to: /t/tasks/b{n}.output. {out}"
    ),
    "claude code, long": lambda n, out: (
        f"<persisted-output>\nOutput too large (99.1KB). Full output saved to: /t/b{n}.txt\n\nPreview:\n{out}"
    ),
    "claude code, subagent": lambda n, out: (
        f"{out}\nagentId: a{n} (use SendMessage with to: 'a{n}' to continue)\n<usage>duration_ms: {n}</usage>"
    ),
    "opencode, long": lambda n, out: f"...output truncated...\n\nFull output saved to: /t/tool_{n}\n\n{out}",
    "opencode, subagent": lambda n, out: f'<task id="ses_{n}" state="completed">\n{out}\n</task>',
    "qwen code": lambda n, out: f"Command: make\nOutput: {out}\nExit Code: 2\nSignal: (none)\nProcess Group PGID: {n}",
    "qwen code, children": lambda n, out: f"Output: {out}\nBackground PIDs: {n}, 7\nProcess Group PGID: {n}",
    "qwen code, background": lambda n, out: (
        f"Background shell started.\nid: bg_{n}\npid: {n}\noutput file: /t/bg_{n}.output\n{out}"
    ),
    "qwen code, long": lambda n, out: (
        f"Tool output was too large and has been truncated.\nThe full output has been saved to: /t/{n}.output\n{out}"
    ),
}
SHAPES = {
    **TEXTS,
    "script": script,
    "script, failed": lambda n, out: script(n, out, state="failed"),
    "script, printed result": lambda n, out: script(n, json.dumps(command(n, out), indent=2)),
    "script, two results": lambda n, out: script(n, json.dumps([command(n, "a"), command(n, out, session_id=n)])),
    "text part": lambda n, out: [{"type": "text", "text": TEXTS["qwen code"](n, out)}],
}


@every_dialect
@pytest.mark.parametrize("shape", TEXTS)
def test_a_changing_header_hides_no_loop_and_no_progress(serve, upstream, shape):
    gateway, numbers = serve(GUARD), count(1)
    for output, calls in ((lambda: "1 failed", 3), (lambda: f"{next(numbers)} failed", 5)):
        upstream.says(looping(("shell", "{}"), turns=5))
        ran, _ = run_agent(gateway, tool=lambda *_, output=output: TEXTS[shape](next(numbers), output()))
        assert len(ran) == calls


@given(st.sampled_from(list(SHAPES.values())), st.text(), st.text(), st.integers(1, 10**6), st.integers(1, 10**6))
def test_results_are_alike_exactly_if_their_output_is(shape, output, other, n, m):
    assert bare_result(shape(n, output)) == bare_result(shape(m, output))
    assert (bare_result(shape(n, output)) == bare_result(shape(m, other))) == (output == other)


@pytest.mark.parametrize("shape", ["codex", "codex, JSON", "qwen code", "script"])
@pytest.mark.parametrize(
    "printed",
    [
        "build\nChunk ID: {n}\nWall time: {n} seconds\n",
        "Wall time: {n} seconds\n",
        "build\nProcess Group PGID: {n}\nok",
        '{{"chunk_id": "c{n}", "text": "a"}}',
        '{{"wall_time_seconds": {n}, "duration_seconds": {n}}}',
        "\ud800 é {n}",
    ],
    ids=ascii,
)
def test_what_a_command_printed_counts_even_if_it_looks_like_a_header(shape, printed):
    assert bare_result(SHAPES[shape](1, printed.format(n=1))) != bare_result(SHAPES[shape](1, printed.format(n=2)))


@pytest.mark.parametrize("commands", [200, 201])
def test_headers_past_the_limit_count_as_output(commands):
    first, second = (bare_result(json.dumps([command(n, "")] * commands)) for n in (1, 2))
    assert (first == second) == (commands == 200)


def test_an_exit_code_counts():
    assert len({bare_result(json.dumps(command(1, "", exit_code=code))) for code in (0, 1)}) == 2


def run_scripts(gateway, upstream, scripts, outputs):
    """Has the model give Codex these scripts. Returns how many were released."""
    upstream.says(*(Say(calls=[tool_use("exec", input=each)]) for each in scripts), "Done.")
    history, ran = [{"role": "user", "content": "Go."}], 0
    while (item := gateway.sdk.responses.create(model="m", input=history).output[0]).type != "message":
        output = {"type": "function_call_output", "call_id": item.call_id, "output": outputs(ran := ran + 1)}
        history += [item.to_dict(), output]
    return ran


@pytest.mark.parametrize(
    ("source", "released"),
    [
        ('text(await tools.write_stdin({session_id: 7, chars: "", yield_time_ms: 1000}));', 6),
        ("const r = await tools.write_stdin({session_id: 7});\ntext(r.output);", 6),
        ('text(await tools.write_stdin({"session_id": 7, "chars": ""}));', 6),
        ('text(await tools.write_stdin({session_id: 7, chars: "y\\n"}));', 3),
        ("text(await tools.write_stdin({session_id: 7, chars}));", 3),
        ('await tools.write_stdin({session_id: 7}); text(await tools.exec_command({cmd: "make"}));', 3),
        ('text(await tools.exec_command({cmd: "grep write_stdin a.py"}));', 3),
    ],
)
def test_a_script_that_only_polls_is_no_loop(serve, upstream, source, released):
    gateway = serve({**GUARD, "action": "end"})
    assert run_scripts(gateway, upstream, [source] * 6, lambda n: script(n, json.dumps(command(n, "")))) == released


def test_starting_a_command_and_polling_it_to_the_same_end_is_a_loop(serve, upstream):
    start = 'text(await tools.exec_command({cmd: "make test"}));'
    scripts = [each for id in range(8) for each in (start, f"text(await tools.write_stdin({{session_id: {id}}}));")]

    def output(n):
        return script(n, json.dumps(command(n, "", session_id=n) if n % 2 else command(n, "1 failed")))

    assert run_scripts(serve({**GUARD, "action": "end"}), upstream, scripts, output) == 8


@pytest.mark.parametrize(
    ("name", "arguments", "polls"),
    [
        ("write_stdin", {"session_id": 1, "chars": ""}, True),
        ("write_stdin", {"session_id": 1, "chars": "\n"}, False),
        ("wait", {"cell_id": "4"}, True),
        ("wait", {}, False),
        ("Read", {"file_path": "/t/tasks/b1.output"}, True),
        ("Read", {"file_path": "/t/tasks/main.py"}, False),
        ("read_file", {"file_path": "/t/bg_1a.output"}, True),
        ("TaskOutput", ["odd"], False),
    ],
)
def test_polls(name, arguments, polls):
    assert is_poll(name, json.dumps(arguments)) == polls


@pytest.mark.parametrize(
    ("name", "key", "calls"), [("Bash", "description", 3), ("Bash", "timeout", 5), ("f", "description", 5)]
)
def test_a_new_description_does_not_make_a_new_command(serve, upstream, name, key, calls):
    upstream.says(looping(*((name, json.dumps({"command": "make", key: n})) for n in range(5)), turns=5))
    assert len(run_agent(serve(GUARD))[0]) == calls


def test_what_no_client_added_is_hashed_as_it_was_stored():
    assert (bare_call("f", '{"a": 1}'), bare_result("x"), bare_result(None)) == (["f", {"a": 1}], "x", None)
