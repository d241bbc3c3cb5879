"""The service behind webhook.yaml. It needs only Python's standard library."""

import hmac
import json
import os
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

SECRET = os.environ["WEBHOOK_SECRET"].encode()


def decide(event: dict[str, Any]) -> dict[str, Any]:
    if event["event"] == "request" and "legal advice" in event["user_text"].lower():
        return {"action": "end", "message": "I cannot give legal advice."}
    if event["event"] == "reply" and "Acme" in event["reply"]["text"]:
        return {"action": "rewrite", "text": event["reply"]["text"].replace("Acme", "ACME®")}
    if event["event"] == "tool_call" and event["tool_call"]["name"].startswith("delete"):
        return {"action": "skip", "message": "Nothing may be deleted. Archive it instead."}
    return {"action": "allow"}


def is_genuine(header: str, body: bytes) -> bool:
    sent_at, _, signature = header.removeprefix("t=").partition(",v1=")
    expected = hmac.new(SECRET, sent_at.encode() + b"." + body, "sha256").hexdigest()
    return hmac.compare_digest(signature.encode(), expected.encode()) and abs(time.time() - int(sent_at)) < 300


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if not is_genuine(self.headers.get("x-handrail-signature", ""), body):
            self.send_error(401)
            return
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(decide(json.loads(body))).encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("WEBHOOK_PORT", 8500))), Handler).serve_forever()
