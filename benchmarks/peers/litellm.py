"""LiteLLM's proxy, with its built-in content filter."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import yaml

from benchmarks.checks import Guard
from benchmarks.peers.peer import Peer, installed, version_of
from benchmarks.rig import Rig, policy, stage_of
from benchmarks.servers import Server, serving

_PERSONAL = ("email", "credit_card", "us_phone", "us_ssn", "iban")
_LOOKED_UP = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
# All that it gets: no key or proxy of the user's.
_ENVIRONMENT = {
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_LOG": "ERROR",
    "LITELLM_TELEMETRY_DISABLED": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    "HF_HUB_OFFLINE": "1",
    **{f"LITELLM_LOCAL_{each}": "True" for each in _LOOKED_UP},
}


def _config(mock: Server, key: str) -> dict[str, Any]:
    filtered = stage_of(policy(), "response_filter")
    patterns = [{"pattern_type": "prebuilt", "pattern_name": name} for name in _PERSONAL]
    patterns += [{"pattern_type": "regex", "name": "own", "pattern": each} for each in filtered["patterns"]]
    guardrail = {
        "guardrail": "litellm_content_filter",
        "mode": ["pre_call", "post_call"],
        "default_on": True,
        "patterns": [each | {"action": "MASK"} for each in patterns],
        "blocked_words": [{"keyword": term, "action": "MASK"} for term in filtered["terms"]],
    }
    # The adapter is for a server of one's own. With prices, it reckons cost as for a model that it knows.
    served = {"api_base": f"{mock.url}/v1", "input_cost_per_token": 1e-6, "output_cost_per_token": 1e-6}
    return {
        "model_list": [
            {"model_name": name, "litellm_params": {"model": f"hosted_vllm/{name}", **served}}
            for name in ("bench", "bench-spare")
        ],
        "router_settings": {"fallbacks": [{"bench": ["bench-spare"]}], "num_retries": 0},
        "guardrails": [{"guardrail_name": "filter", "litellm_params": guardrail}],
        "general_settings": {"master_key": key},
    }


@contextmanager
def _serving(rig: Rig) -> Iterator[Server]:
    program = installed("litellm/bin/litellm")
    key, path = f"sk-{secrets.token_hex(16)}", rig.folder / "litellm.yaml"
    path.write_text(yaml.safe_dump(_config(rig.mock, key)))
    with serving(
        f"LiteLLM {version_of('litellm', program)}",
        [program, "--config", path, "--host", "127.0.0.1", "--port", "{port}"],
        env=_ENVIRONMENT | {"HOME": str(rig.folder)},
        folder=rig.folder,
        guards=Guard.MASKS,
        headers={"authorization": f"Bearer {key}"},
    ) as server:
        yield replace(server, share=0.1, seconds_for_a_workload=20)


LITELLM = Peer(
    _serving,
    dict.fromkeys(("small", "burst", "paced", "history"), Guard.MASKS | Guard.FILTERS) | {"agent": Guard.MASKS},
    """
- **LiteLLM does less.** Its content filter, given five of its patterns, masks every message and filters streams, but
  not reasoning, and puts no value back. Its Presidio guardrail can, but needs services of its own, so it is off. So is
  its limit on a session's calls, which needs the client to name the session.
- **LiteLLM does more.** It checks a key, routes the request, and works out tokens and cost. It parses each reply and
  chunk into typed objects that are the same for every provider, here through its `hosted_vllm` adapter. Its filter
  looks for the terms in requests too. It holds back a stream's last 50 characters, which delays the first token.
""",
)
