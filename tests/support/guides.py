"""Follows a page of the docs as its reader would.

Each `sh` block runs in turn, and the `text` block after it is what it must print, with … for anything. A block whose
first line is a file's name in a comment is saved as that file. Other blocks, such as `bash`, are left alone.
"""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from tests.support.gateway import eventually
from tests.support.redis_server import free_port

ROOT = Path(__file__).parents[2]
PAGES = {
    str(page.relative_to(ROOT)): page.read_text()
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
FOLLOWED = [
    "docs/tutorial.md",
    *(f"docs/guides/{name}.md" for name in ("coding-agents", "customer-data", "prompt-injection", "company")),
]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# These show what something in the background has done, so a reader would wait and try again.
LOOKS = re.compile(r"(handrail approvals|handrail requests .*|cat \S+)\n")


def blocks_in(text, *languages):
    return [block for language, block in BLOCK.findall(text) if language in languages]


class Reader:
    def __init__(self, folder, port=None):
        self.folder, self.port = folder, port or free_port()
        self._groups, self._outputs = [], []
        self._command = self._printed = self._policy = ""

    def follow(self, text):
        """Gives the number of outputs that it checked."""
        checked = 0
        for language, block in BLOCK.findall(text):
            block = block.replace("8400", str(self.port))
            served, reloads = self._served(), self._log().count("policy_reloaded")
            if named := re.match(r"# (\S+\.\w+)\n", block):
                (self.folder / named[1]).write_text(block)
            elif language == "sh":
                self._command, self._printed = block, self._run(block)
            elif language == "text":
                self._expect(block)
                checked += 1
            if served and served != self._served():
                self._wait_for("policy_reloaded", reloads + 1)
        return checked

    def close(self):
        for group in self._groups:
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)

    def _expect(self, shown):
        pattern = ".*?".join(re.escape(part.strip()) for part in " ".join(shown.split()).split("…"))
        deadline = time.monotonic() + 30 * bool(LOOKS.fullmatch(self._command))
        while not re.search(pattern, " ".join(self._printed.split())):
            assert time.monotonic() < deadline, f"{shown}\nbut got:\n{self._printed}"
            time.sleep(0.1)
            self._printed = self._run(self._command)

    def _run(self, block):
        starts = self._log().count("listening on") + block.count("handrail serve")
        block = block.replace("handrail serve", f"handrail serve --port {self.port}")
        script = f"set -ae; touch .variables; . ./.variables\n{block}\nexport -p > .variables"
        own = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        own["HANDRAIL_URL"] = f"http://127.0.0.1:{self.port}"
        self._outputs.append(output := self.folder / f".output-{len(self._outputs)}")
        with output.open("wb") as file:
            shell = subprocess.Popen(
                ["bash", "-c", script],
                cwd=self.folder,
                env=os.environ | own,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        self._groups.append(shell.pid)
        assert shell.wait(120) == 0, f"{block}\n{output.read_text()}"
        self._wait_for("listening on", starts)
        if served := re.search(r"handrail serve.* --policy (\S+)", block):
            self._policy = served[1]
        return output.read_text()

    def _served(self):
        return self._policy and (self.folder / self._policy).read_text()

    def _log(self):
        return "".join(each.read_text() for each in [*self._outputs, *self.folder.glob("*.log")])

    def _wait_for(self, text, times):
        eventually(lambda: self._log().count(text) >= times, 120)
