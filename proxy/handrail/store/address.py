"""What a policy's `store` may say. Checking it imports no client, and no message repeats a part that may be secret."""

import os
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from handrail.spelling import nearest

Host = tuple[str, int]

_URL = re.compile(r"redis(s?)(?:\+(sentinel|cluster))?://([^/?#]*)([^?#]*)(?:\?([^#]*))?(#.*)?", re.I | re.S)
_HOST = re.compile(r"(?:\[([0-9a-fA-F:.]+)\]|((?:[\w-]{1,63}\.)*[\w-]{1,63}\.?))(?::([0-9]{1,5}))?", re.ASCII)
_PATHS = {
    "single": (r"(?:/(?P<db>[0-9]*))?", "may end only in a database's number, as in redis://localhost:6379/0"),
    "sentinel": (
        r"/(?P<service>[^/]+)(?:/(?P<db>[0-9]*))?",
        "must name the master, as in redis+sentinel://host:26379,host:26379/mymaster/0",
    ),
    "cluster": (r"(?:/0?)?", "must name no database, as a cluster has only one"),
}
_ESCAPES = "in a password, write / as %2F, ? as %3F, # as %23, & as %26 and % as %25"

_FILES = ("ssl_ca_certs", "ssl_ca_path", "ssl_certfile", "ssl_keyfile")
_CHOICES: Mapping[str, Mapping[str, object]] = {
    "ssl_cert_reqs": {"required": "required", "optional": "optional", "none": "none"},
    "ssl_check_hostname": {"true": True, "false": False},
}
_OPTIONS = (*_FILES, *_CHOICES, "ssl_password", "ssl_ciphers", "client_name", "sentinel_username", "sentinel_password")
_FIXED = re.compile(r"socket_|retry|timeout|health_check|max_connections")


@dataclass(frozen=True)
class Address:
    kind: str  # "single", "sentinel" or "cluster"
    hosts: list[Host]
    service: str
    tls: bool
    options: Mapping[str, Any] = field(repr=False)  # By redis-py's names.
    sentinel_options: Mapping[str, Any] = field(repr=False)


def check_store(url: str) -> str:
    if url not in ("local", "memory"):
        _check_tls(parse_address(url).options)
    return url


def parse_address(url: str) -> Address:
    if not (parts := _URL.fullmatch(url.strip())):
        raise ValueError(
            "must be 'local', 'memory' or a Redis URL, such as redis://localhost:6379/0; "
            "the schemes are redis, redis+sentinel and redis+cluster, each with rediss for TLS"
        )
    tls, kind, authority, path, query, fragment = parts.groups("")
    if fragment or "@" in path or ("@" in query and "@" not in authority and "=" not in query.partition("@")[0]):
        raise ValueError(f"has a character out of place; {_ESCAPES}")
    kind = kind.lower() or "single"
    credentials, _, listed = authority.rpartition("@")
    hosts = [_host(each, 26379 if kind == "sentinel" else 6379) for each in listed.split(",")]
    if kind == "single" and len(hosts) > 1:
        raise ValueError("lists several hosts, so it must begin with redis+sentinel:// or redis+cluster://")
    pattern, rule = _PATHS[kind]
    if not (match := re.fullmatch(pattern, path)):
        raise ValueError(rule)
    if credentials and ":" not in credentials:
        raise ValueError("needs a colon before its password, as in redis://:password@host or user:password@host")

    shared = _options(query, bool(tls), kind)
    for_sentinels = {name: shared.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    username, _, password = credentials.partition(":")
    named = match.groupdict("")
    own = {"username": _decoded(username), "password": _decoded(password), "db": int(named.get("db") or 0)}
    return Address(kind, hosts, _decoded(named.get("service", "")), bool(tls), shared | own, shared | for_sentinels)


def _host(text: str, default_port: int) -> Host:
    if not (parts := _HOST.fullmatch(text)) or not 0 < (port := int(parts[3] or default_port)) < 65536:
        raise ValueError(f"has a host or port that is not valid; {_ESCAPES}")
    return parts[1] or parts[2], port


def _decoded(text: str) -> str:
    try:
        return unquote(text, errors="strict")
    except UnicodeDecodeError:
        raise ValueError(f"has a %-escape that is not UTF-8; {_ESCAPES}") from None


def _options(query: str, tls: bool, kind: str) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name, _, value in (pair.partition("=") for pair in query.split("&") if pair):
        if name not in _OPTIONS:
            raise ValueError(_unknown(name, after_password=any("password" in each for each in options)))
        if name in options or not value:
            raise ValueError(f"must give '{name}' once, with a value")
        if name.startswith("ssl_") and not tls:
            raise ValueError(f"has '{name}' but no TLS; begin it with rediss")
        if name.startswith("sentinel_") and kind != "sentinel":
            raise ValueError(f"has '{name}' but no sentinels; begin it with redis+sentinel://")
        if name in _CHOICES and value.lower() not in _CHOICES[name]:
            raise ValueError(f"must have one of these for '{name}': {', '.join(_CHOICES[name])}")
        options[name] = _CHOICES[name][value.lower()] if name in _CHOICES else _decoded(value)
    return options


def _unknown(name: str, after_password: bool) -> str:
    if name in ("db", "username", "password"):
        return f"cannot take '{name}' as an option; write redis://username:password@host:port/db"
    shown = "" if after_password or not re.fullmatch("[a-z_]+", name) else f" '{name}'"  # It may be a password's end.
    if _FIXED.match(name):
        return f"cannot take the option{shown}: Handrail sets timeouts, retries and connections itself"
    if spelling := nearest(name, _OPTIONS):
        return f"has an unknown option{shown}; did you mean '{spelling}'?"
    return f"has an unknown option{shown}; use one of: {', '.join(_OPTIONS)}" + ("" if shown else f"; {_ESCAPES}")


def _check_tls(options: Mapping[str, Any]) -> None:
    for name in _FILES:
        if name in options and not os.access(options[name], os.R_OK):
            raise ValueError(f"cannot read {options[name]}, which '{name}' names")
    if "ssl_keyfile" in options and "ssl_certfile" not in options:
        raise ValueError("has 'ssl_keyfile', which needs 'ssl_certfile' too")
    context, problem = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ""
    try:
        if authorities := options.get("ssl_ca_certs"):
            problem = "finds no PEM certificate in 'ssl_ca_certs'"
            context.load_verify_locations(authorities)
        if certificate := options.get("ssl_certfile"):
            problem = "needs a PEM certificate and its key in 'ssl_certfile' and 'ssl_keyfile', and any 'ssl_password'"
            # Given no password at all, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(certificate, options.get("ssl_keyfile"), options.get("ssl_password", ""))
        if ciphers := options.get("ssl_ciphers"):
            problem = "has no known cipher in 'ssl_ciphers'"
            context.set_ciphers(ciphers)
    except OSError:
        raise ValueError(problem) from None
