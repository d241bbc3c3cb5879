import base64

import pytest

from handrail.proxies import Proxies
from handrail.testing.replies import whole
from tests.stages.toolsets.test_mcp import TOOLS, HttpServer, mcp
from tests.support.gateway import eventually

PASSWORD = "p@ss/word-1"
LOGIN = "Basic " + base64.b64encode(f"ann:{PASSWORD}".encode()).decode()
schemes = pytest.mark.parametrize("scheme", ["http", "https"])


@schemes
def test_model_calls_go_through_it_with_its_password(serve, upstream, proxy, monkeypatch, scheme):
    proxy.hosts["models.test"], proxy.login = upstream.url, LOGIN
    monkeypatch.setenv(f"{scheme}_proxy", f"ann:p%40ss%2Fword-1@{proxy.address}")
    gateway = serve(main={"url": f"{scheme}://models.test/v1"})
    assert [gateway.ask("hi", stream).content for stream in (False, True, False)] == ["ok"] * 3
    assert set(proxy.seen) == {("POST" if scheme == "http" else "CONNECT", "models.test")}
    assert not [each for each in upstream.seen if "proxy-authorization" in each.headers]


@schemes
@pytest.mark.parametrize(
    ("value", "said"),
    [
        ("http://ann:wrong-word@{proxy}", "its forward proxy answered 407"),
        ("http://ann:wrong-word@{dead}", "at its forward proxy"),
        ("socks5://ann:wrong-word@{proxy}", "_PROXY must be an http or https URL"),
        ("http://ann:wrong-word@a\\{proxy}", "_PROXY must be an http or https URL"),
        ("http://ann:wrong-word/1@{proxy}", "percent-encoded"),
    ],
)
def test_a_failure_is_named_without_the_password(serve, proxy, dead_url, monkeypatch, caplog, scheme, value, said):
    proxy.login = LOGIN
    monkeypatch.setenv(f"{scheme.upper()}_PROXY", value.format(proxy=proxy.address, dead=dead_url.split("/")[2]))
    reply = serve(main={"url": f"{scheme}://models.test/v1"}).post("hi")
    assert (reply.status_code, said in reply.text) == (502, True), reply.text
    shown = reply.text + str([vars(each) for each in caplog.records])
    assert not [each for each in ("wrong-word", "Basic") if each in shown]


@schemes
@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("CORP\\ann:word", b"CORP\\ann:word"),
        ("ann:w%C3%B6rd€", "ann:wörd€".encode()),
        ("ann:w%F6rd", b"ann:w\xf6rd"),
        ("a%3Ab:c", b"a:b:c"),
    ],
)
def test_a_login_is_sent_as_the_bytes_that_were_written(serve, upstream, proxy, monkeypatch, scheme, written, sent):
    proxy.hosts["models.test"], proxy.login = upstream.url, f"Basic {base64.b64encode(sent).decode()}"
    monkeypatch.setenv(f"{scheme}_proxy", f"http://{written}@{proxy.address}/")
    assert serve(main={"url": f"{scheme}://models.test/v1"}).ask("hi").content == "ok"


def test_its_own_error_page_does_not_show_a_client_its_password(serve, proxy, monkeypatch):
    proxy.login = LOGIN
    monkeypatch.setenv("HTTP_PROXY", f"ann:p%40ss%2Fword-1@{proxy.address}")
    gateway = serve(main={"url": "http://models.test/v1"})
    for reply in (gateway.post("hi"), gateway.http.get("/v1/models")):
        assert (reply.status_code, reply.text) == (403, "Refused Basic [REDACTED]")


def test_loopback_is_reached_directly(serve, upstream, proxy):
    for host in ("127.0.0.1", "localhost"):
        assert serve(main={"url": upstream.url.replace("127.0.0.1", host)}).ask("hi").content == "ok"
    assert proxy.seen == []


@schemes
def test_lookups_webhooks_and_traces_go_through_it(serve, upstream, backup, proxy, scheme):
    proxy.hosts["tools.test"], base = backup.url, f"{scheme}://tools.test"
    backup.says(lambda seen: whole(b"") if "traces" in seen.path else {"action": "allow"})
    gateway = serve(
        {"use": "prompt", "lookup": f"{base}/lookup", "system": "Told to {{ action }}."},
        {"use": "webhook", "url": f"{base}/hook", "events": ["request"]},
        tracing={"url": base},
    )
    assert (gateway.ask("hi").content, upstream.seen[0].system) == ("ok", "Told to allow.")
    eventually(lambda: {each.path for each in backup.seen} == {"/lookup", "/hook", "/v1/traces"})


def test_traces_on_loopback_do_not(serve, backup, proxy):
    backup.says(whole(b""))
    serve(tracing={"url": backup.url.removesuffix("/v1")}).ask("hi")
    eventually(lambda: backup.seen)
    assert proxy.seen == []


def test_an_mcp_server_is_reached_through_it(serve, upstream, proxy, closing):
    proxy.hosts["tools.test"] = url = closing(HttpServer()).url
    serve(mcp({"url": f"http://tools.test/{url.split('/', 3)[3]}"})).ask("Go.")
    assert upstream.seen[0].tools == TOOLS


@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"),
    [
        ("", "localhost:1 a.localhost 127.8.0.1 [::1] [::ffff:127.0.0.1] 0.0.0.0", "localhost.test 10.0.0.1"),
        ("corp.test", "corp.test a.b.CORP.test. corp.test:8443", "xcorp.test corp.test.evil.test"),
        (" .Corp.test , *.b.test;c.test d.test", "corp.test a.corp.test a.b.test c.test d.test", "ab.test"),
        ("a.test:8443,b.test:443,https://c.test/", "a.test:8443 b.test c.test", "a.test b.test:8443"),
        ("10.1.2.3/8,192.168.1.5,172.16.*", "10.9.9.9:8 192.168.1.5 172.16.0.1", "11.0.0.1 192.168.1.50 a.test"),
        ("fd00::/8,[fe00::1]:8443,fe00::2", "[fd12::1] [fe00::1]:8443 [fe00::2]", "[fe00::1] 10.0.0.1"),
        ("0.1,/,:,[", "", "10.0.0.1 a.test"),
        ("a.test,*", "b.test 10.0.0.1", ""),
    ],
)
def test_no_proxy_is_read_as_people_write_it(no_proxy, direct, proxied):
    for name in ("no_proxy", "NO_PROXY"):
        proxies = Proxies({"HTTPS_PROXY": "proxy.test:3128", name: no_proxy})
        found = {host: proxies.for_url(f"https://{host}/v1") for host in f"{direct} {proxied}".split()}
        assert found == dict.fromkeys(direct.split()) | dict.fromkeys(proxied.split(), "http://proxy.test:3128")


def test_each_scheme_has_its_own_and_lower_case_wins():
    proxies = Proxies({"https_proxy": "http://lower.test", "HTTPS_PROXY": "http://upper.test"})
    assert (proxies.for_url("https://a.test"), proxies.for_url("http://a.test")) == ("http://lower.test", None)
    assert not Proxies({"http_proxy": "", "HTTP_PROXY": "http://upper.test"})
