"""The tools of real coding agents, and model replies that call them. tests/clients checks them against the clients."""

import json
import secrets
from pathlib import Path

import yaml

from handrail.dialects.responses.own_replies import as_stream, message_item
from handrail.testing.replies import Raw, Say, whole

SHAPES = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())


class Use:
    """A call by what it does, such as Use("run", command="ls"), which each client spells in its own way."""

    def __init__(self, action, said=None, **values):
        self.action, self.said, self.values = action, said, values

    def reply(self, client, seen):
        shape = SHAPES[client]["tools"][self.action]
        id = f"call_{secrets.token_hex(12)}"
        if "script" not in shape:
            arguments = {name: each.format(**self.values) for name, each in shape["arguments"].items()}
            return Say(self.said, [(id, shape["name"], json.dumps(arguments))])
        script = shape["script"] % {name: json.dumps(value) for name, value in self.values.items()}
        if seen.path.endswith("/chat/completions"):
            return Say(self.said, [(id, shape["name"], json.dumps({"input": script}))])
        item = {"type": "custom_tool_call", "id": f"ctc_{id}", "call_id": id, "name": shape["name"], "input": script}
        output = [message_item(self.said), item] if self.said else [item]
        usage = {"input_tokens": 7, "output_tokens": 5, "total_tokens": 12}
        response = {"id": f"resp_{id}", "object": "response", "status": "completed", "output": output, "usage": usage}
        return Raw(as_stream(response)) if seen.body.get("stream") else whole(response)


def run(command, said=None):
    return Use("run", said, command=command)


def read(path):
    return Use("read", path=str(path), cat=f"cat {path}")
