"""What is around a sample, when it is written and when it is read."""

import json
import re
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import httpx2

from handrail.detect.rules import Span
from handrail.models import loading
from handrail.models.worker import Worker
from handrail.policy.loading import Source
from handrail.testing import Gateway
from handrail.testing.offline import OfflineSource

SAMPLES = Path(__file__).parent
STORE_POLICY = SAMPLES / "1/redis/policy.yaml"
ADMIN = {"authorization": "Bearer admin"}


@contextmanager
def name_model(*names):
    """Every model under `ner` knows just these people."""

    def tag(texts):
        return [[Span(*each.span(), "PERSON") for name in names for each in re.finditer(name, text)] for text in texts]

    with mock.patch.object(loading, "tagger", lambda model: Worker(model.name, tag)):
        yield


@contextmanager
def serving(policy, names=(), **env):
    """The test kit's gateway, but with the policy's own store and audit log.

    Stored keys hold hashes of URLs. The kit leads every URL to a script, so no port gets into a sample.
    """
    with (
        mock.patch.object(OfflineSource, "parse", Source.parse),
        name_model(*names),
        Gateway(policy, env=env) as gateway,
        httpx2.Client(base_url=gateway.url, timeout=60, trust_env=False, verify=False) as http,
    ):
        yield gateway, http


def request(key, messages=None, session=None, path="/v1/chat/completions", **fields):
    """With its body as text, since a retry is known by its bytes."""
    headers = {"authorization": f"Bearer {key}", **({"x-session-id": session} if session else {})}
    body = {"model": "m", **({"messages": messages} if messages else {}), **fields}
    return {"path": path, "headers": headers, "body": json.dumps(body, ensure_ascii=False)}


def send(http, request, **more_headers):
    return http.post(request["path"], content=request["body"], headers={**request["headers"], **more_headers})


def message_of(response):
    assert response.status_code == 200, response.text
    return response.json()["choices"][0]["message"]


def waiting(http):
    return http.get("/admin/approvals", headers=ADMIN).json()["data"]


def decide(http, id, decision, **fields):
    return http.post(f"/admin/approvals/{id}", json={"decision": decision, **fields}, headers=ADMIN)
