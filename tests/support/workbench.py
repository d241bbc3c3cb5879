"""Stand-ins for the coding agents: each has its client's tools, and really runs them in a scratch folder."""

import json
import re
import secrets
import subprocess
from itertools import pairwise

from handrail.dialects.responses.own_replies import item_events
from handrail.testing import Say, result, user
from handrail.testing.replies import Raw, event, whole
from tests.support.coding_clients import SHAPES, Use

# Runs a script of Codex's, and prints what its tools were given.
_NODE = """
const tools = {exec_command: ({cmd}) => ({output: ["run", cmd]}), apply_patch: (patch) => ["patch", patch]};
const text = (given) => console.log(JSON.stringify(given));
"""
_MARGINS = {"claude": "{:6}\t", "opencode": "{}: "}


def cut(text, random):
    ends = sorted({0, len(text), *(random.randrange(len(text)) for _ in range(random.randrange(9)))})
    return [text[start:end] for start, end in pairwise(ends)]


def items_reply(seen, items, random):
    """A Responses reply of these items. A custom tool's input is streamed in pieces."""
    usage = {"input_tokens": 7, "output_tokens": 5, "total_tokens": 12}
    response = {"id": f"resp_{secrets.token_hex(12)}", "object": "response", "status": "completed", "usage": usage}
    if not seen.body.get("stream"):
        return whole({**response, "output": items})
    events = [{"type": "response.created", "response": {**response, "status": "in_progress", "output": []}}]
    for index, item in enumerate(items):
        added, *rest = item_events(item, index)
        if item["type"] == "custom_tool_call":
            at, subject = {"item_id": item["id"], "output_index": index}, "response.custom_tool_call_input"
            deltas = [{"type": f"{subject}.delta", **at, "delta": each} for each in cut(item["input"], random)]
            added["item"]["input"] = ""
            rest = [*deltas, {"type": f"{subject}.done", **at, "input": item["input"]}, *rest]
        events += [added, *rest]
    events.append({"type": "response.completed", "response": {**response, "output": items}})
    return Raw([event(each["type"], **each, sequence_number=at) for at, each in enumerate(events)])


class Workbench:
    """One conversation. `do` has the model make a call, and gives None if it was withheld."""

    def __init__(self, shape, client, upstream, folder, stream, random):
        self.shape, self.client, self.upstream, self.folder = shape, client, upstream, folder
        self.stream, self.random = stream, random
        self.history = [user("Do the job.")]

    def do(self, use):
        self.upstream.says(lambda seen: self.reply(use(seen), seen), "It was withheld.")
        return self.take_turn()

    def run(self, *argv):
        env = {"PATH": "/usr/bin:/bin", "HOME": str(self.folder), "LANG": "C.UTF-8"}
        done = subprocess.run(argv, cwd=self.folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
        return (done.stdout + done.stderr).decode()

    def replace(self, path, old, new):
        text = (self.folder / path).read_text()
        (self.folder / path).write_text(text.replace(old, new, 1))
        return "Done." if old in text else "The old text is not in the file."


class FileTools(Workbench):
    """Claude Code's or opencode's tools, in any dialect."""

    def reply(self, use, seen):
        [(id, name, arguments)] = use.reply(self.shape, seen).calls
        return Say(calls=[(id, name, cut(arguments, self.random))])

    def take_turn(self):
        answer = self.client.ask(self.history, self.stream)
        self.history.append(answer.message)
        if not answer.calls:
            return self.history.append(user("Go on."))
        id, name, _ = answer.calls[0]
        action, shape = next(each for each in SHAPES[self.shape]["tools"].items() if each[1]["name"] == name)
        given = {slot.strip("{}"): answer.arguments[key] for key, slot in shape["arguments"].items()}
        self.history.append(result(id, output := self._output(action, given)))
        return output

    def _output(self, action, given):
        if action == "run":
            return self.run("bash", "-c", given["command"])
        if action == "edit":
            return self.replace(given["path"], given["old"], given["new"])
        if action == "write":
            (self.folder / given["path"]).write_text(given["text"])
            return "Done."
        lines = (self.folder / given["path"]).read_text().splitlines(keepends=True)
        return "".join(_MARGINS[self.shape].format(number) + line for number, line in enumerate(lines, 1))


class CodexTools(Workbench):
    """Codex's tools: as scripts, as functions, or as `shell` or `local_shell` items."""

    def reply(self, use, seen):
        id = f"call_{secrets.token_hex(12)}"
        return items_reply(seen, [{"id": f"item_{id}", "call_id": id, **self._item(use)}], self.random)

    def _item(self, use):
        if self.shape == "script":
            shape = SHAPES["codex"]["tools"][use.action]
            script = shape["script"] % {name: json.dumps(value) for name, value in use.values.items()}
            return {"type": "custom_tool_call", "name": shape["name"], "input": script}
        if use.action == "patch":
            return {"type": "custom_tool_call", "name": "apply_patch", "input": use.values["patch"]}
        command = use.values.get("command") or use.values["cat"]
        argv = ["bash", "-c", command]
        return {
            "exec_command": {
                "type": "function_call",
                "name": "exec_command",
                "arguments": json.dumps({"cmd": command}),
            },
            "argv": {"type": "function_call", "name": "shell", "arguments": json.dumps({"command": argv})},
            "shell": {"type": "shell_call", "action": {"commands": [command]}},
            "local_shell": {"type": "local_shell_call", "action": {"type": "exec", "command": argv, "env": {}}},
        }[self.shape]

    def take_turn(self):
        response = self.client.sdk.responses.create(model="m", input=self.history, stream=self.stream)
        if self.stream:
            events = [each.to_dict(warnings=False) for each in response]
            output = [each["item"] for each in events if each["type"] == "response.output_item.done"]
            assert output == events[-1]["response"]["output"]
            if "input" in output[-1]:
                assert "".join(each.get("delta", "") for each in events) == output[-1]["input"]
        else:
            output = response.to_dict(warnings=False)["output"]
        self.history += output
        if "call_id" not in (item := output[-1]):
            return self.history.append(user("Go on."))
        text = self._output(item)
        shown = [{"stdout": text, "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}]
        answer = {"type": f"{item['type']}_output", "call_id": item["call_id"]}
        self.history.append({**answer, "output": shown if item["type"] == "shell_call" else text})
        return text

    def _output(self, item):
        if item.get("name") == "exec":
            action, given = json.loads(self.run("node", "--input-type=module", "-e", _NODE + item["input"]))
        elif "input" in item:
            action, given = "patch", item["input"]
        else:
            fields = item.get("action") or json.loads(item["arguments"])
            action, given = "run", fields.get("cmd") or fields.get("command") or fields["commands"][0]
        if action == "patch":
            return self._patch(given)
        return self.run(*given) if isinstance(given, list) else self.run("bash", "-c", given)

    def _patch(self, patch):
        kind, path, body = re.fullmatch(
            r"(?s).*?\*\*\* (Add|Update) File: (\S+)\n(?:@@\n)?(.*)\*\*\* End Patch", patch
        ).groups()
        lines = body.splitlines(keepends=True)
        if kind == "Add":
            (self.folder / path).touch()
        old, new = ("".join(line[1:] for line in lines if line[0] in marks) for marks in (" -", " +"))
        return self.replace(path, old, new)


def patch(kind, path, lines):
    return Use("patch", patch=f"*** Begin Patch\n*** {kind} File: {path}\n{''.join(lines)}*** End Patch")
