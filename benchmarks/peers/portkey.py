"""Portkey's open-source gateway, with its regular-expression guardrail."""

import json
import re
import shutil
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from benchmarks.checks import Guard, Invalid
from benchmarks.peers.peer import Peer, installed
from benchmarks.rig import Rig, policy, stage_of
from benchmarks.servers import Server, serving

_PERSONAL = (
    r"\b[\w.%+-]+@[\w.-]+\.[A-Za-z]{2,}\b",  # E-mail address
    r"\b(?:\d{4}[ -]?){3}\d{4}\b",  # Card
    r"\b\d{3}[ .-]\d{3}[ .-]\d{4}\b",  # Phone
    r"\b\d{3}-\d{2}-\d{4}\b",  # SSN
    r"\b[A-Z]{2}\d{2}[A-Z0-9]{11,30}\b",  # IBAN
)


def _redacting(patterns: Iterable[str]) -> list[dict[str, Any]]:
    """One rule for all, which is the cheapest way."""
    return [{"default.regexReplace": {"rule": f"/{'|'.join(patterns)}/g"}}]


def _serving(rig: Rig) -> AbstractContextManager[Server]:
    if not (node := shutil.which("node")):
        raise Invalid("Portkey runs on Node.js. Install node 20 or later, then try again.")
    package = installed("portkey/node_modules/@portkey-ai/gateway")
    version = json.loads((package / "package.json").read_text())["version"]
    filtered = stage_of(policy(), "response_filter")
    # This adapter is for a server of one's own, so it has no address but the mock's.
    mock = {"provider": "ollama", "custom_host": rig.mock.url}
    config = {
        "strategy": {"mode": "fallback"},
        "targets": [mock, mock | {"override_params": {"model": "bench-spare"}}],
        "input_guardrails": _redacting(_PERSONAL),
        "output_guardrails": _redacting([*_PERSONAL, *map(re.escape, filtered["terms"]), *filtered["patterns"]]),
    }
    start = [node, "--require", Path(__file__).with_name("loopback.cjs"), package / "build/start-server.js"]
    return serving(
        f"Portkey {version}",
        [*start, "--headless", "--port={port}"],
        env={"NODE_ENV": "production"},
        folder=rig.folder,
        guards=Guard.MASKS,
        headers={"x-portkey-config": json.dumps(config)},
    )


PORTKEY = Peer(
    _serving,
    {
        "small": Guard.MASKS | Guard.FILTERS,
        "burst": Guard.MASKS,
        "paced": Guard.MASKS,
        "history": Guard.MASKS_LAST | Guard.FILTERS,
        "agent": Guard.MASKS_LAST,
    },
    """
- **Portkey does less.** Its `regexReplace` guardrail, given five patterns, reads only the last message, so addresses
  in the others reach the model. It checks no stream and no reasoning, puts no value back and limits no calls. Its
  guardrails that detect personal data call outside services, so they are off.
- **Portkey does more.** Its configuration comes in a header, which it parses on every request. Its adapter for a
  self-hosted model (`ollama`) rebuilds each chunk, and it reports each guardrail's verdict in a whole reply. It waits
  25 ms before a stream's first chunk.
""",
)
