"""For generated files, an agent's work has the bytes of a run with no proxy, or the call was withheld.

With `-s` it prints how often that was. EXAMPLES scales the number of files.
"""

import re
import shlex
import shutil
from collections import Counter
from random import Random

import pytest

from tests.support import work_files
from tests.support.coding_clients import Use, read, run
from tests.support.gateway import Client
from tests.support.tiers import costly
from tests.support.workbench import CodexTools, FileTools, Workbench, patch

AGENTS = [
    *((shape, dialect) for shape in ("claude", "opencode") for dialect in ("chat", "responses", "messages")),
    *((shape, "responses") for shape in ("script", "exec_command", "argv", "shell", "local_shell")),
]


def double_quoted(text):
    return '"' + re.sub(r'([\\"$`])', r"\\\1", text) + '"'


def single_quoted(text):
    return "'" + text.replace("'", "'\\''") + "'"


PRINTS = [
    lambda text: f"printf %s {double_quoted(text)}",
    lambda text: f"printf %s {single_quoted(text)}",
    lambda text: "printf %s " + re.sub(r"([^\w\[\]])", r"\\\1", text),
    lambda text: f'VALUE={double_quoted(text)}; printf "%s\\n" "$VALUE"',
    lambda text: f"cd . && env VALUE={single_quoted(text)} printenv VALUE | cat",
    lambda text: "bash -c " + double_quoted(f"printf %s {single_quoted(text)}"),
    lambda text: "sh -c " + shlex.quote(f"printf %s {double_quoted(text)}"),
]


class Model:
    """Knows nothing but the text that it was shown, and writes correct calls for that text."""

    def __init__(self, file, has_file_tools, random):
        self.file, self.has_file_tools, self.random = file, has_file_tools, random
        self.text = None

    def steps(self):
        return [self.read, self.copy, self.edit, self.print_line, self.print_password, self.here_document, self.read]

    def read(self, _):
        return read(self.file.name)

    def copy(self, seen):
        output = seen.body["input"][-1].get("output") if "input" in seen.body else None
        shown = output[0]["stdout"] if isinstance(output, list) else seen.last
        self.text = re.sub(r"(?m)^(?: *\d+\t|\d+: )", "", shown) if self.has_file_tools else shown
        self.lines = self.text.splitlines(keepends=True)
        if self.has_file_tools:
            return Use("write", path="copy", text=self.text)
        return patch("Add", "copy", (f"+{line}" for line in self.lines))

    def edit(self, _):
        """Moves a line below some of those that follow it."""
        start = self.random.randrange(len(self.lines) - 1)
        first, *rest = self.lines[start : self.random.randint(start + 2, len(self.lines))]
        if self.has_file_tools:
            return Use("edit", path="copy", old="".join([first, *rest]), new="".join([*rest, first]))
        return patch("Update", "copy", ["@@\n", f"-{first}", *(f" {line}" for line in rest), f"+{first}"])

    def print_line(self, _):
        return run(self.random.choice(PRINTS)(self.random.choice(self.lines).rstrip("\n")))

    def print_password(self, _):
        return run(self.random.choice(PRINTS)(self.file.password_in(self.text)))

    def here_document(self, _):
        if self.random.random() < 0.5:
            return run(f"cat > again <<'EOF'\n{self.text}EOF")
        return run("cat > again <<EOF\n" + re.sub(r"([\\$`])", r"\\\1", self.text) + "EOF")


def work(bench: Workbench, file, seed):
    """After each step, its name, the tool's output and the folder's files."""
    shutil.rmtree(bench.folder, ignore_errors=True)
    bench.folder.mkdir()
    (bench.folder / file.name).write_text(file.text)
    for step in Model(file, isinstance(bench, FileTools), Random(seed)).steps():
        yield step.__name__, bench.do(step), {path.name: path.read_bytes() for path in bench.folder.iterdir()}


@pytest.mark.parametrize("is_awkward", [False, True], ids=["ordinary", "awkward"])
def test_the_work_is_that_of_a_run_with_no_proxy(serve, upstream, backup, closing, tmp_path, is_awkward):
    gateways = [serve({"use": "pii", "apply_to": places}) for places in (["input"], ["input", "output"])]
    direct, counts = closing(Client(backup.url.removesuffix("/v1"))), Counter()
    agents = [each for each in AGENTS if each[0] != "script" or shutil.which("node")]
    for number in range(costly(55).max_examples):
        random = Random(seed := f"{is_awkward} {number}")
        (shape, dialect), file = agents[number % len(agents)], work_files.generated(random, is_awkward=is_awkward)
        gateway, stream = random.choice(gateways), random.random() < 0.5
        gateway.dialect = direct.dialect = dialect
        tools = FileTools if shape in ("claude", "opencode") else CodexTools
        expected = list(work(tools(shape, direct, backup, tmp_path / "work", False, random), file, seed))
        assert expected[-1][2]["again"] == file.text.encode() != expected[-1][2]["copy"]
        upstream.seen.clear()
        got = work(tools(shape, gateway, upstream, tmp_path / "work", stream, random), file, seed)
        for own, right in zip(got, expected, strict=True):
            counts["calls"] += own[0] != "read"
            if own[1] is None:
                counts["withheld"] += 1
                break  # The folders differ from here.
            assert own == right, (seed, shape, dialect, stream, file.text)
        masked = [core for core in file.cores if core not in upstream.seen[1].text]
        assert not [core for core in masked for seen in upstream.seen if core in seen.text], (seed, shape, file.text)
        counts.update(files=1, secrets=len(file.cores), masked=len(masked))
    print(dict(counts))
    assert counts["masked"] > 0.8 * counts["secrets"]
    assert counts["withheld"] < (0.05 if is_awkward else 0.01) * counts["calls"]
