import pytest

from handrail.policy.loading import Source
from handrail.policy.problems import PolicyError

APP = "https://app.example.com"


@pytest.mark.parametrize("origin", ["https://other.example", "null", f"{APP}.other.example", "http://127.0.0.1:1", ""])
def test_a_foreign_origin_is_refused_everywhere(serve, upstream, origin):
    gateway, headers = serve(allowed_origins=[APP], admin_key="k"), {"origin": origin}
    replies = [gateway.post("hi", headers), gateway.http.options("/v1/chat/completions", headers=headers)]
    replies += [gateway.http.get(path, headers=headers) for path in ("/metrics", "/admin/policy", "/console")]
    assert {(each.status_code, each.json()["error"]["code"]) for each in replies} == {(403, "origin_not_allowed")}
    assert not any("access-control-allow-origin" in each.headers for each in replies)
    assert upstream.seen == []


def test_an_allowed_origin_gets_working_cors(serve, stream):
    gateway = serve(allowed_origins=["HTTPS://App.Example.com:443/"], keys=[{"name": "web", "key": "k"}])
    asking = {
        "access-control-request-method": "POST",
        "access-control-request-headers": "authorization, x-stainless-os",
    }
    preflight = gateway.http.options("/v1/chat/completions", headers={"origin": APP, "authorization": "", **asking})
    assert (preflight.status_code, preflight.headers["access-control-allow-origin"]) == (200, APP)
    assert preflight.headers["access-control-allow-headers"] == "authorization, x-stainless-os"
    for key, status in (("k", 200), ("wrong", 401)):
        reply = gateway.post("hi", {"origin": APP, "authorization": f"Bearer {key}"}, stream=stream)
        assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (status, APP)
        assert "x-handrail-request-id" in reply.headers["access-control-expose-headers"]


def test_our_own_pages_need_no_listing(serve):
    gateway = serve(public_url="https://gateway.example.com/handrail")
    assert [
        gateway.post("hi", {"origin": each}).status_code for each in (gateway.url, "https://gateway.example.com")
    ] == [200, 200]


def test_on_loopback_an_unexpected_host_is_refused(serve):
    gateway = serve(allowed_hosts=["Proxy.example.com:443"], public_url="https://gateway.example.com")
    ours = ["localhost:1", "LOCALHOST.", "[::1]:8400", "127.0.0.2", "proxy.example.com", "gateway.example.com:8443"]
    foreign = ["other.example", "localhost.other.example", "127.0.0.1.other.example", "10.0.0.1", "["]
    statuses = [gateway.post("hi", {"host": host, "origin": f"http://{host}"}).status_code for host in ours + foreign]
    assert statuses == [200] * len(ours) + [403] * len(foreign)
    assert "allowed_hosts" in gateway.http.get("/metrics", headers={"host": "other.example"}).text


@pytest.mark.parametrize("secret", [{"api_key": "sk"}, {"headers": {"Api-Key": "sk"}}])
@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1"])
def test_a_providers_key_is_not_offered_to_strangers_unasked(write_policy, host, secret):
    with pytest.raises(PolicyError, match=r"upstreams\.main: anyone who can reach .* 'allow_anonymous: true'"):
        Source(write_policy(main=secret), host=host).load()
    for settings in ({"allow_anonymous": True}, {"keys": [{"name": "a", "key": "k"}]}):
        assert Source(write_policy(main=secret, **settings), host=host).load()
    assert Source(write_policy(), host=host).load()
    assert Source(write_policy(main=secret), host="localhost").load()


@pytest.mark.parametrize(
    "settings",
    [{"allowed_origins": [each]} for each in ("app.example.com", f"{APP}/page", "https://*.example.com", "null")]
    + [{"allowed_hosts": [APP]}],
)
def test_an_entry_that_could_never_match_is_a_load_error(write_policy, settings):
    with pytest.raises(PolicyError, match="such as"):
        Source(write_policy(**settings)).load()
