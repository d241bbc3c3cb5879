"""One scripted server that answers as Azure, Bedrock or Vertex would, by the path."""

import base64
import hmac
import json
import re
import struct
from dataclasses import replace
from hashlib import sha256
from urllib.parse import quote
from zlib import crc32

from handrail.testing import Say
from handrail.testing.replies import Raw, whole

KEY_ID, SECRET, TOKEN = "made-up-key-id", "made-up-secret", "made/up+session=token"
EVENT_STREAM = {"content-type": "application/vnd.amazon.eventstream"}
SETTINGS = {
    "azure": {"api_version": "2024-10-21"},
    "bedrock": {"region": "eu-west-1"},
    "vertex": {"region": "europe-west1", "project": "my-project"},
}


def options_for(api, server, **more):
    return {"api": api, "url": server.url.removesuffix("" if api == "vertex" else "/v1"), **SETTINGS[api], **more}


def message(payload, extra=b"", **headers):
    """One message of AWS's event stream."""
    named = [(f":{name.replace('_', '-')}".encode(), value.encode()) for name, value in headers.items()]
    head = extra + b"".join(bytes([len(name)]) + name + struct.pack(">BH", 7, len(v)) + v for name, v in named)
    start = prelude(16 + len(head) + len(payload), len(head)) + head + payload
    return start + struct.pack(">I", crc32(start))


def prelude(length, headers_length):
    return (lengths := struct.pack(">II", length, headers_length)) + struct.pack(">I", crc32(lengths))


def as_message(frame, extra=b""):
    payload = {"bytes": base64.b64encode(frame.partition(b"data: ")[2].strip()).decode(), "p": "abcd"}
    return message(json.dumps(payload).encode(), extra, message_type="event", event_type="chunk")


def cloud(text="Hello there.", edit=lambda steps: steps):
    def reply(seen):
        path, say = seen.path.partition("?")[0], Say(text(seen) if callable(text) else text)
        if "count-tokens" in path:
            return {"inputTokens": 9} if path.startswith("/model/") else {"input_tokens": 9}
        if path.startswith("/openai/"):
            return say.render(replace(seen, path=re.sub(r"/openai(/v1|/deployments/[^/]+)?", "/v1", path)))
        if not path.endswith("-stream"):
            return say.render(replace(seen, path="/v1/messages"))
        frames = say.render(replace(seen, path="/v1/messages", raw=b'{"stream": true}')).steps
        return Raw(edit(list(map(as_message, frames))), headers=EVENT_STREAM)

    return reply


def aws_error(status, exception, text, **headers):
    return whole({"message": text}, status, {"x-amzn-errortype": f"{exception}:http://internal.invalid/", **headers})


def is_signed(seen, secret=SECRET):
    """Whether its signature holds, by AWS's Signature Version 4 and without botocore."""
    pattern = (
        r"AWS4-HMAC-SHA256 Credential=[^/]+/(\d+/eu-west-1/bedrock/aws4_request), SignedHeaders=(\S+), Signature=(\w+)"
    )
    scope, names, signature = re.fullmatch(pattern, seen.headers["authorization"]).groups()
    path, _, query = seen.path.partition("?")
    headers = "".join(f"{name}:{seen.headers[name]}\n" for name in names.split(";"))
    canonical = "\n".join([seen.method, quote(path), query, headers, names, sha256(seen.raw).hexdigest()])
    key = f"AWS4{secret}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    text = "\n".join(["AWS4-HMAC-SHA256", seen.headers["x-amz-date"], scope, sha256(canonical.encode()).hexdigest()])
    return hmac.digest(key, text.encode(), "sha256").hex() == signature and "host" in names
