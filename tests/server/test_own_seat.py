"""A person who is signed in to a provider keeps that account behind a policy with keys."""

import json

import pytest

from handrail.server.recorded_request import RecordedRequest
from handrail.sessions.keyring import Keyring
from handrail.testing import failure, user
from tests.support.gateway import eventually

KEYS = [{"name": "ann", "key": "anns-handrail-key"}, {"name": "bo", "key": "bos-handrail-key"}]
OWN = {"x-handrail-key": "anns-handrail-key"}
SEAT = {"forward_credentials": True}
CODEX = {"authorization": "Bearer seat", "chatgpt-account-id": "acct", "originator": "codex", "session-id": "s"}
CLAUDE = {"authorization": "Bearer seat", "x-app": "cli", "anthropic-workspace-id": "w", "anthropic-version": "1"}
BODIES = {"/v1/responses": {"input": "hi"}, "/v1/messages": {"messages": [user("hi")]}}


def post(gateway, path, headers, query="beta=true", model="m"):
    return gateway.http.post(f"{path}?{query}", json={"model": model, **BODIES[path]}, headers=headers)


@pytest.mark.parametrize("spare", [{}, SEAT], ids=["a plain fallback", "another provider's seat"])
@pytest.mark.parametrize(("path", "account"), [("/v1/responses", CODEX), ("/v1/messages", CLAUDE)])
def test_the_account_goes_to_its_upstream_and_to_no_fallback(
    serve, upstream, backup, with_backup, path, account, spare
):
    with_backup["upstreams"]["spare"] |= spare
    gateway = serve({"use": "fallback", "models": ["spare"]}, main=SEAT, keys=KEYS, **with_backup)
    upstream.says(failure(429))
    private = {"cookie": "c", "x-codex-turn-metadata": "/home/ann", **OWN}
    assert post(gateway, path, {**account, **private, "anthropic-beta": "oauth-2025-04-20,other"}).status_code == 200
    (first,), (second,) = upstream.seen, backup.seen
    assert (first.path, first.headers["anthropic-beta"]) == (f"{path}?beta=true", "oauth-2025-04-20,other")
    assert account.items() <= first.headers.items() and not private.keys() & first.headers.keys()
    assert (second.path, second.headers["anthropic-beta"]) == (path, "other")
    assert second.headers.keys() & {*account, *private} <= {"anthropic-version"}


def test_a_seat_behind_an_alias_gets_it_and_the_default_upstream_does_not(serve, upstream, backup, with_backup):
    with_backup["upstreams"]["spare"] |= SEAT
    gateway = serve(**with_backup)
    for model in ("m", "spare"):
        post(gateway, "/v1/responses", CODEX, model=model)
    assert [each.seen[0].headers.get("authorization") for each in (upstream, backup)] == [None, "Bearer seat"]


def test_forwarding_can_be_switched_off(serve, upstream):
    serve(main={"forward_credentials": False}).ask("hi")
    assert "authorization" not in upstream.seen[0].headers


@pytest.mark.parametrize(
    "headers",
    [
        {"authorization": "Bearer anns-handrail-key"},
        {"authorization": "bearer  anns-handrail-key", **OWN},
        {"authorization": "Bearer seat", "x-api-key": "anns-handrail-key"},
        {"api-key": "bos-handrail-key", **OWN},
    ],
)
def test_a_handrail_key_goes_to_no_upstream_however_it_comes(serve, upstream, headers):
    gateway = serve(main=SEAT, keys=KEYS, passthrough=["/v1/files"])
    assert post(gateway, "/v1/responses", headers, "key=anns-handrail-key&a=b").status_code == 200
    for path in ("/v1/models?client_version=1", "/v1/files?a=b"):
        assert gateway.http.get(path, headers=headers).status_code == 200
    assert [each.path for each in upstream.seen] == [
        "/v1/responses?a=b",
        "/v1/models?client_version=1",
        "/v1/files?a=b",
    ]
    assert "handrail-key" not in str([each.headers for each in upstream.seen])


@pytest.mark.parametrize("keys", [{"keys": KEYS}, {}], ids=["with keys", "without"])
def test_nor_does_it_reach_a_condition_a_webhook_or_a_log(serve, upstream, backup, tmp_path, caplog, keys):
    log = tmp_path / "audit.jsonl"
    backup.says({"action": "allow"})
    gateway = serve(
        {"use": "respond", "when": 'headers["x-handrail-key"] != ""', "text": "Seen."},
        {"use": "webhook", "url": backup.url, "events": ["request"]},
        **{"main": SEAT, "secret": "s", "audit": {"path": str(log), "traffic": True}, **keys},
    )
    assert gateway.ask("hi", headers=OWN).content == "ok"
    eventually(lambda: log.exists() and '"traffic"' in log.read_text())
    line = json.loads(log.read_text().splitlines()[-1])
    recorded = RecordedRequest.opened(line["traffic"], Keyring(["s"]), line["request_id"])
    shown = [log.read_text(), recorded.headers, upstream.seen, backup.seen, [vars(each) for each in caplog.records]]
    assert (len(backup.seen), "anns-handrail-key" in str(shown)) == (1, False)


def test_a_seat_is_no_key_and_a_wrong_key_is_named(serve, upstream):
    gateway = serve(main=SEAT, keys=KEYS)
    assert gateway.post("hi", CODEX).status_code == 401
    reply = gateway.post("hi", {"x-handrail-key": "wrong", "authorization": "Bearer bos-handrail-key"})
    assert (reply.status_code, "x-handrail-key" in reply.text, upstream.seen) == (401, True, [])


def test_state_belongs_to_the_key_and_outlasts_a_new_token(serve, upstream):
    gateway = serve({"use": "pii"}, main=SEAT, keys=KEYS)
    for key, token in (("anns", "one"), ("anns", "renewed"), ("bos", "one")):
        headers = {"x-handrail-key": f"{key}-handrail-key", "authorization": f"Bearer {token}"}
        gateway.ask("Mail cy@x.org", session="s", headers=headers)
    anns, renewed, bos = (each.placeholders for each in upstream.seen)
    assert anns == renewed != bos


@pytest.mark.parametrize(("main", "workspace"), [({}, "w"), ({"api_key": "operators"}, None)])
def test_all_betas_go_on_and_a_workspace_only_with_the_clients_own_key(serve, upstream, main, workspace):
    headers = [("anthropic-beta", "one"), ("anthropic-beta", "two,three"), ("anthropic-workspace-id", "w")]
    post(serve(main={"api": "anthropic", **main}), "/v1/messages", headers)
    (seen,) = upstream.seen
    assert (seen.path, seen.headers["anthropic-beta"]) == ("/v1/messages", "one,two,three")
    assert seen.headers.get("anthropic-workspace-id") == workspace
