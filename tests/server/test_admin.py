import pytest

from tests.support.gateway import eventually
from tests.support.payments import ADMIN_KEY, APPROVAL, Payments

ROUTES = [("GET", "approvals"), ("POST", "approvals/x"), ("GET", "decisions"), ("GET", "policy"), ("POST", "scan")]


@pytest.fixture
def desk(serve, upstream, closing):
    keys = [{"name": "bot", "key": "k"}]
    return closing(Payments(serve, upstream, APPROVAL, {"use": "pii"}, keys=keys, main={"api_key": "sk-upstream"}))


def test_every_route_needs_the_admin_key_and_is_off_without_one(serve, desk):
    without = serve()
    for method, path in ROUTES:
        assert desk.gateway.http.request(method, f"/admin/{path}?key={ADMIN_KEY}").status_code == 401
        assert without.http.request(method, f"/admin/{path}", headers={"authorization": "Bearer"}).status_code == 404


def test_a_decision_that_cannot_be_meant_changes_nothing(desk):
    held = desk.hold()
    for body, cause in [
        ({"decision": "yes"}, "'decision'"),
        ({"decision": "approve", "argumnets": {}}, "'argumnets'"),
        ({"decision": "approve", "\ud800": 1}, "A field's name"),
        ({"decision": "\ud800"}, "'decision'"),
        ({"decision": "edit", "arguments": "\ud800"}, "not complete, valid JSON"),
        ({"decision": "approve", "arguments": {"amount": 1}}, "'arguments' must come with"),
        ({"decision": "edit"}, "'arguments' must come with"),
        ({"decision": "edit", "arguments": [1]}, "not a JSON object"),
        ({"decision": "edit", "arguments": '{"a": 1, "a": 2}'}, "repeat a key"),
        ({"decision": "respond"}, "needs a 'message'"),
    ]:
        response = desk.admin(f"approvals/{held.id}", body)
        assert (response.status_code, cause in response.json()["error"]["message"]) == (400, True), body
    assert desk.admin("approvals/unknown", {"decision": "approve"}).status_code == 404
    assert desk.pending() == [held.id]


def test_the_policy_is_shown_without_its_secrets_and_with_its_reload_error(desk):
    shown = desk.admin("policy")
    assert [each["use"] for each in shown.json()["stages"]] == ["approval", "pii"]
    assert (ADMIN_KEY in shown.text, "sk-upstream" in shown.text, shown.json()["error"]) == (False, False, None)
    desk.gateway.policy.write_text(desk.gateway.policy.read_text() + "stagse: []")
    assert "stagse" in eventually(lambda: desk.admin("policy").json()["error"])


def test_the_feed_has_every_replicas_decisions_and_no_text(serve, upstream, closing, on_redis):
    one, other = (closing(Payments(serve, upstream, {"use": "pii"}, **on_redis)) for _ in range(2))
    one.gateway.ask("ann@x.org")
    (decision,) = eventually(lambda: other.admin("decisions").json()["data"])
    assert (decision["stage"], decision["action"], "ann@" in str(decision)) == ("pii", "pseudonymize", False)


def test_scan_shows_the_masking(desk):
    shown = desk.admin("scan", {"text": "给ann@x.org"}).json()
    assert shown["masked"].startswith("给[EMAIL_ADDRESS_")
    assert shown["spans"] == [{"start": 1, "end": 10, "type": "EMAIL_ADDRESS"}]
