"""Tools that the middleware, or Handrail, runs itself."""

from functools import partial

from tests.langchain_parity.guide import PAIRS
from tests.langchain_parity.scenario import Differs, Scenario, call, calls


def last_result(trace):
    return [result for *_, uses in trace.shown[-1].messages for *_, result in uses][-1]


def sh(command, tool="shell"):
    return call(tool, command=command)


# The outputs are put together by the shell, so that no command holds a watched word.
shell = partial(Scenario, watch=["mode=test", "mode=live", "kept-2", "restarted", "timed out", "Sandboxed", "ann@"])
SHOW = 'echo "mode=$MODE"; cat kept'
SHELLS = [
    shell(
        "shell: state lasts until a restart",
        *PAIRS["A shell"],
        [sh("export MODE=live; echo kept-$((1+1)) > kept"), sh(SHOW), call("shell", restart=True), sh(SHOW), "Done."],
    ),
    shell(
        "shell: its name, description and variables",
        'ShellToolMiddleware(tool_name="bash", tool_description="Sandboxed.", env={"MODE": "test"})',
        "- {use: shell, tool_name: bash, description: Sandboxed., startup: [export MODE=test]}",
        [sh("echo mode=$MODE", "bash"), "Done."],
        verbatim=True,
    ),
    shell(
        "shell: a timeout",
        "ShellToolMiddleware(execution_policy=HostExecutionPolicy(command_timeout=0.2, termination_timeout=0.01))",
        "- {use: shell, timeout: 200ms, description: A shell.}",
        [sh("sleep 60"), "Done."],
        watch=["timed out"],
    ),
    shell(
        "shell: long output",
        "ShellToolMiddleware(execution_policy=HostExecutionPolicy(max_output_lines=9999, max_output_bytes=200))",
        "- {use: shell, max_output: 200}",
        [sh("for ((n = 1000; n < 2000; n++)); do echo line$n; done"), "Done."],
        watch=["line1000", "line1500", "line1999"],
        differs=Differs(
            "Long output", "shown", lambda trace: last_result(trace)[1:], ("line1000",), ("line1000", "line1999")
        ),
    ),
    shell(
        "shell: redaction",
        'ShellToolMiddleware(redaction_rules=[RedactionRule("badge", "redact", r"B-\\d{6}")])',
        "- {use: shell}\n- {use: pii, action: redact, apply_to: [tool_results], patterns: {BADGE: 'B-\\d{6}'}}",
        [sh("echo B-$((481516))"), "Done."],
        watch=["B-481516"],
        verbatim=True,
    ),
    shell(
        "shell: the next run",
        *PAIRS["A shell"],
        [sh("export MODE=live"), "Done.", sh("echo mode=$MODE"), "Done again."],
        turns=["Go.", "Go on."],
        differs=Differs(
            "The shell, in the next run", "shown", lambda trace: last_result(trace)[1], "mode=test", "mode=live"
        ),
    ),
    shell(
        "shell: Claude's bash",
        """ClaudeBashToolMiddleware(
            startup_commands=["export N=481516"], env={"MODE": "test"}, execution_policy=HostExecutionPolicy(),
            redaction_rules=[RedactionRule("badge", detector=r"B-\\d{6}")],
        )""",
        "- {use: shell, tool_name: bash, startup: [export N=481516 MODE=test]}\n"
        "- {use: pii, action: redact, patterns: {BADGE: 'B-\\d{6}'}}",
        [sh("echo mode=$MODE B-$N", "bash"), "Done."],
        watch=["B-481516"],
        api="messages",
        verbatim=True,
    ),
]

FILES = {
    "handbook/leave.md": "Leave is 25 days.\nAsk first.\nSick leave is apart.\n",
    "handbook/it/laptops.txt": "Leave no laptop behind.\n",
    "private/pay.txt": "Leave this alone.\n",
    "handbook/door": "-> ../private",
    "handbook/window.txt": "-> ../private/pay.txt",
}
files = partial(Scenario, files=FILES, verbatim=True)
SEARCH = PAIRS["Searching files"]


def grep(**arguments):
    return "grep_search", arguments


FILE_SEARCH = [
    files(
        "files: by path and by text",
        *SEARCH,
        [
            calls(("glob_search", {"pattern": "**/*.txt"}), ("glob_search", {"pattern": "*", "path": "/it"})),
            calls(grep(pattern="Leave"), grep(pattern="(?i)leave", output_mode="count")),
            calls(grep(pattern=r"\d+|laptop", output_mode="content"), grep(pattern="Leave", include="*.{md,rst}")),
            "Done.",
        ],
    ),
    files(
        "files: nothing outside the folder",
        *SEARCH,
        [
            calls(grep(pattern="alone", output_mode="content"), grep(pattern=".", path="../private")),
            calls(grep(pattern=".", path="/door"), ("glob_search", {"pattern": "../private/*"})),
            "Done.",
        ],
        verbatim=False,
        watch=["pay.txt", "this alone", "window.txt"],
    ),
    files(
        "files: a large one is not read",
        *SEARCH,
        [calls(grep(pattern="Leave")), "Done."],
        files={**FILES, "handbook/large.txt": "Leave\n" * 200_000},
        verbatim=False,
        watch=["leave.md", "large.txt"],
    ),
    files(
        "files: hidden ones and links",
        *SEARCH,
        [calls(grep(pattern="days")), "Done."],
        files={**FILES, "handbook/.env": "days=3\n", "handbook/link.md": "-> leave.md"},
        differs=Differs("Hidden files and links", "shown", last_result, "/.env\n/leave.md\n/link.md", "/leave.md"),
    ),
]

TODOS = [{"content": "Check the sky", "status": "in_progress"}]
MCP = "- {use: mcp, servers: {shop: {command: [shop-server]}}}\n"
failing = partial(Scenario, served=["fetch_price"], watch=["service is down"])
OTHERS = [
    Scenario(
        "to-do list",
        *PAIRS["A to-do list"],
        [call("write_todos", todos=TODOS), call("weather", city="Oslo"), "Done."],
        system="Be brief.",
        watch=["Plan before you act", "Saves the plan"],
    ),
    Scenario(
        "emulator: some tools",
        *PAIRS["Emulated tools"],
        [calls(("send_email", {"to": "ops"}), ("weather", {"city": "Oslo"})), "Done."],
        ["Queued as 17."],
        tools=["send_email", "weather"],
        watch=["Sends the report", "ops"],
    ),
    Scenario(
        "emulator: all tools",
        "LLMToolEmulator(model=mini)",
        "- {use: tool_emulator, model: gpt-4o-mini}",
        [call("weather", city="Oslo"), "Done."],
        ["Hail."],
    ),
    failing("tool retry: succeeds", *PAIRS["Tools that fail"], [call("fetch_price", fails=2), "Done."]),
    failing("tool retry: gives up", *PAIRS["Tools that fail"], [call("fetch_price", fails=9), "Done."]),
    failing(
        "tool error: becomes a result",
        'ToolErrorMiddleware(lambda error, request: str(error), tools=["fetch_price"])',
        MCP,
        [call("fetch_price", fails=1), "Done."],
        verbatim=True,
    ),
]

SCENARIOS = [*SHELLS, *FILE_SEARCH, *OTHERS]
