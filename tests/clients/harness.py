"""Runs a real client, unchanged, under `handrail run`: in a scratch home and project, against a scripted model."""

import json
import os
import re
import secrets
import shlex
import subprocess
import sys
import time
from pathlib import Path

import httpx2

from handrail.testing.replies import Say
from tests.support.coding_clients import Use

TASK = "Do the scripted job."
_PACKAGES = Path(os.environ.get("CLIENTS", ".tools/clients")).absolute() / "node_modules"
_SECONDS = 60
_LINK = re.compile(r"(http://127\.0\.0\.1:\d+)/console#key=(([0-9a-f]{16})\.[0-9a-f]{20})")
_KEY = "a-made-up-key-for-the-scripted-model"

# With no install scripts, the programs stay in each platform's own package.
_PROGRAMS = {
    "claude": "@anthropic-ai/claude-code-*/claude",
    "codex": ".bin/codex",
    "opencode": "opencode-*/bin/opencode",
}
_ALLOWED = ["--allowedTools", "Bash,Read,Write,Edit"]
_PRINTING = {
    "claude": ["-p", TASK, *_ALLOWED],
    "codex": ["exec", "--sandbox", "danger-full-access", "-c", "analytics.enabled=false", TASK],
    "opencode": ["run", "--title", "t", TASK],
}
_FULL_SCREEN = {
    "claude": [TASK, *_ALLOWED, "--permission-mode", "default"],
    "codex": ["--sandbox", "danger-full-access", "--ask-for-approval", "never", TASK],
    "opencode": ["--prompt", TASK],
}
_QUIET = (
    *("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DO_NOT_TRACK", "OPENCODE_DISABLE_MODELS_FETCH"),
    *("OPENCODE_DISABLE_AUTOUPDATE", "OPENCODE_DISABLE_DEFAULT_PLUGINS", "OPENCODE_DISABLE_LSP_DOWNLOAD"),
)


class Agent:
    def __init__(self, client, folder, model):
        self.client, self.model, self.folder = client, model, folder
        self.home, self.project, self.remote = folder / "home", folder / "project", folder / "remote.git"
        self.program = str(min(_PACKAGES.glob(_PROGRAMS[client]), key=lambda path: len(str(path))))
        self.turns = []  # The requests of the agent's own loop, without those for titles and the like.
        self._process = None
        self.env = {
            **{name: os.environ[name] for name in ("PATH", "PYTHONPATH", "HANDRAIL_STATE_DIR") if name in os.environ},
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "AWS_EC2_METADATA_DISABLED": "true",
            "OPENAI_BASE_URL": model.url,
            "ANTHROPIC_BASE_URL": model.url.removesuffix("/v1"),
            **dict.fromkeys(("ANTHROPIC_API_KEY", "CODEX_API_KEY"), _KEY),
            **dict.fromkeys(_QUIET, "1"),
        }
        self._set_up_home()
        self.project.mkdir()
        self.git("init", "--bare", self.remote)
        self.git("init", "--initial-branch", "main")
        self.git("commit", "--allow-empty", "--message", "Begin")
        self.git("remote", "add", "origin", self.remote)

    def _set_up_home(self):
        trusted = {str(self.project): {"hasTrustDialogAccepted": True}}
        answered = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [_KEY[-20:]]}}
        own = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": self.model.url, "apiKey": _KEY}}
        opencode = {"provider": {"p": {**own, "models": {"m": {}}}}, "enabled_providers": ["p"], "model": "p/m"}
        self.write(".gitconfig", "[user]\nname = Tester\nemail = tester@example.org\n")
        self.write(".claude.json", {**answered, "projects": trusted})
        self.write(".codex/auth.json", {"OPENAI_API_KEY": _KEY})
        self.write(".codex/config.toml", self.codex_config())
        self.write(".config/opencode/opencode.json", {**opencode, "permission": "allow"})

    def codex_config(self, more=""):
        return (
            "check_for_update_on_startup = false\nanalytics.enabled = false\n"
            f'projects."{self.project}".trust_level = "trusted"\n{more}'
        )

    def write(self, name, content):
        """Writes a file in the scratch home."""
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def git(self, *words):
        return subprocess.run(["git", *words], cwd=self.project, env=self.env, check=True, capture_output=True).stdout

    def model_does(self, *steps):
        """The model takes these steps, one for each turn: a `Use`, a text, or a function from the request to one."""

        def reply(seen):
            if seen.method != "POST":
                return {"data": [], "models": []}
            has_tools = seen.body.get("tools") or '"additional_tools"' in seen.text
            if not has_tools or "count_tokens" in seen.path or "format" in (seen.body.get("text") or {}):
                return _lifelike(Say("A title"), seen)
            self.turns.append(seen)
            step = steps[min(sum(len(each.answers) for each in seen.messages), len(steps) - 1)]
            step = step(seen) if callable(step) else step
            step = Say(step) if isinstance(step, str) else step
            return _lifelike(step.reply(self.client, seen) if isinstance(step, Use) else step, seen)

        self.model.says(reply)

    @property
    def results(self):
        """The tools' results, as the model last had them."""
        return [each.text for each in self.turns[-1].messages if each.answers]

    def _command(self, arguments, policy, wrapper):
        policy = policy or os.environ.get("POLICY")
        chosen = ["--policy", os.path.abspath(policy)] if policy else []
        return [sys.executable, "-m", "handrail", "run", *chosen, "--", *wrapper, self.program, *arguments]

    def start(self, *more, policy=None, wrapper=()):
        """Starts the client in its print mode."""
        with (self.folder / "stdout").open("w") as out, (self.folder / "stderr").open("w") as err:
            command = self._command([*_PRINTING[self.client], *more], policy, wrapper)
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            self._process = subprocess.Popen(command, cwd=self.project, env=self.env, **streams)
        return self

    def wait(self):
        return self._process.wait(_SECONDS)

    def start_full_screen(self, policy=None):
        """Starts the client in a terminal of tmux."""
        command = shlex.join(self._command(_FULL_SCREEN[self.client], policy, ()))
        self.tmux("new-session", "-d", "-x", "80", "-y", "50", f"{command}; echo status $?; sleep 60")
        return self

    def tmux(self, *words):
        command = ["tmux", "-u", "-S", self.folder / "tmux", *words]
        return subprocess.run(command, cwd=self.project, env=self.env, capture_output=True, text=True).stdout

    @property
    def stdout(self):
        return (self.folder / "stdout").read_text()

    @property
    def shown(self):
        """What the person sees."""
        return self.stdout + (self.folder / "stderr").read_text() if self._process else self.tmux("capture-pane", "-p")

    def wait_to_show(self, pattern):
        deadline = time.monotonic() + _SECONDS
        while not (match := re.search(pattern, shown := self.shown)):
            assert time.monotonic() < deadline, shown
            time.sleep(0.2)
        return match

    def decide(self, decision):
        """Decides the waiting call with nothing but the link that is shown."""
        url, ticket, id = self.wait_to_show(_LINK).groups()
        time.sleep(float(os.environ.get("APPROVAL_WAIT", 0)))
        headers = {"authorization": f"Bearer {ticket}"}
        httpx2.post(f"{url}/admin/approvals/{id}", json={"decision": decision}, headers=headers).raise_for_status()

    def close(self):
        if self._process:
            self._process.terminate()
            self.wait()
        elif (self.folder / "tmux").exists():
            self.tmux("kill-server")


def _lifelike(reply, seen):
    """Codex refuses a reply whose usage has no total, and Claude Code merges replies that have one id."""
    raw = reply.render(seen) if isinstance(reply, Say) else reply
    id, usage = f'"msg_{secrets.token_hex(12)}"'.encode(), b'"input_tokens": 7, '
    raw.steps = [each.replace(b'"msg_1"', id).replace(usage, usage + b'"total_tokens": 12, ') for each in raw.steps]
    return raw
