import subprocess
import sys

import pytest

from handrail.store.address import check_store, parse_address


@pytest.mark.parametrize(
    ("url", "kind", "hosts", "login"),
    [
        ("redis://cache", "single", [("cache", 6379)], ("", "", 0)),
        ("rediss://ann:a%2Fb%40+@[::1]:7/3", "single", [("::1", 7)], ("ann", "a/b@+", 3)),
        ("redis://:a@b:[c],d@cache/", "single", [("cache", 6379)], ("", "a@b:[c],d", 0)),
        ("redis+sentinel://:pw@a,b:1/main/2", "sentinel", [("a", 26379), ("b", 1)], ("", "pw", 2)),
        ("rediss+cluster://a:1,b_2.x:2", "cluster", [("a", 1), ("b_2.x", 2)], ("", "", 0)),
    ],
)
def test_a_url_is_read(url, kind, hosts, login):
    address = parse_address(check_store(url))
    assert (address.kind, address.hosts, address.tls) == (kind, hosts, url.startswith("rediss"))
    assert tuple(address.options[name] for name in ("username", "password", "db")) == login


def test_sentinels_have_their_own_password_and_share_the_tls_options():
    address = parse_address("rediss+sentinel://:hunter2@a/main?sentinel_password=b+%26&ssl_check_hostname=False")
    assert address.sentinel_options == {"username": None, "password": "b+&", "ssl_check_hostname": False}
    assert "hunter" not in repr(address)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgres://:hunter@a", "must be 'local', 'memory' or a Redis URL"),
        ("redis://:hunter/2@a", "write / as %2F"),
        ("redis://ann:12?hunter@a", "write / as %2F"),
        ("redis://ann:hunter?x=@a", "write / as %2F"),
        ("redis://:hunter#2@a", "write / as %2F"),
        ("redis://:hunter%ff@a", "not UTF-8"),
        ("redis://hunter@a", "needs a colon"),
        ("redis://:hunter@a:99999", "host or port"),
        ("redis://:hunter@a,b", "lists several hosts"),
        ("redis://:hunter@a/zero", "database's number"),
        ("redis+sentinel://:hunter@a", "must name the master"),
        ("redis+cluster://:hunter@a/1", "must name no database"),
        ("redis://a?password=hunter", "write redis://username:password@"),
        ("redis://:hunter@a?socket_timeout=30", "'socket_timeout': Handrail sets timeouts"),
        ("redis://:hunter@a?retry_on_timeout=true", "'retry_on_timeout': Handrail sets timeouts"),
        ("rediss://:hunter@a?ssl_ca_cert=x", "did you mean 'ssl_ca_certs'"),
        ("redis+sentinel://a/main?sentinel_password=x&hunter", "& as %26"),
        ("redis://a?sentinel_password=hunter", "no sentinels"),
        ("redis://:hunter@a?ssl_cert_reqs=none", "no TLS"),
        ("rediss://:hunter@a?ssl_cert_reqs=no", "required, optional, none"),
        ("rediss://:hunter@a?ssl_ca_certs=", "once, with a value"),
        ("rediss://:hunter@a?ssl_ca_certs=absent.pem", "cannot read absent.pem"),
        ("rediss://:hunter@a?ssl_ca_certs=FILE", "no PEM certificate"),
        ("rediss://:hunter@a?ssl_keyfile=FILE", "needs 'ssl_certfile'"),
        ("rediss://a?ssl_certfile=FILE&ssl_password=hunter", "certificate and its key"),
        ("rediss://:hunter@a?ssl_ciphers=rot13", "no known cipher"),
    ],
)
def test_a_mistake_is_named_and_the_password_is_not(url, cause):
    with pytest.raises(ValueError, match=cause) as raised:
        check_store(url.replace("FILE", __file__))
    assert "hunter" not in str(raised.value)


def test_checking_imports_no_client():
    code = "import sys, handrail.store.address as a; a.check_store('rediss://a'); sys.exit('redis' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
