"""Text that is nothing but candidates."""

import json
import socket
from contextvars import copy_context
from threading import Event

import pytest

from handrail.detect import numbers, scanner
from handrail.detect.cancellation import ScanCancelled, cancelling_scans
from handrail.detect.injection import injection_kind
from handrail.detect.rules import Rule, Span
from handrail.detect.scanner import Scanner
from handrail.detect.structure import nested
from handrail.testing import user
from tests.detect.support import DEFAULTS, found
from tests.server.test_staying_up import HEAD
from tests.support.gateway import eventually

UNITS = [
    "+12000000,",
    "13800138000,",
    "phone 5550123\n",
    "4111 1111 1111 1111, ",
    "4111 1111 1111 1112, ",
    "536-90-4399;",
    "ann@x.org a@b.zz ",
    "DE89370400440532013000,DE00,",
    "sk-Ab1Ab1Ab1Ab1Ab1Ab1Ab1 ",
    "ann%40x.org ",
    "电话5550123，",
]


@pytest.mark.parametrize("unit", UNITS)
def test_remembering_candidates_changes_no_result(unit, monkeypatch):
    text = f"{unit * 300} order id {unit * 300}x"
    remembered = DEFAULTS.scan(text)
    monkeypatch.setattr(scanner, "_remembering", lambda refine: refine)
    assert remembered == DEFAULTS.scan(text)


def test_a_candidate_that_repeats_in_the_same_context_is_looked_at_once():
    looks = []
    rule = Rule("[0-9]+", lambda _, start, end: looks.append(start) or [Span(start, end, "N")])
    assert found("12000000," * 5000, Scanner([rule])) == [("N", "12000000")] * 5000
    assert len(looks) < 20


@pytest.mark.parametrize("layout", ["+1{},", "{};", "12{},", "5 {},", "id {},"])
def test_numbers_with_no_shape_and_no_words_for_them_get_no_close_look(layout, monkeypatch):
    monkeypatch.setattr(numbers, "_numbers", None)
    assert found("#" + "".join(map(layout.format, range(2_000_000, 2_001_000)))) == []


@pytest.mark.parametrize(
    ("scan", "text"),
    [*((DEFAULTS.scan, unit * 9) for unit in UNITS), (injection_kind, "Ignore this.")],
    ids=[*UNITS, "injection"],
)
def test_a_scan_that_nobody_waits_for_stops(scan, text):
    with cancelling_scans():
        abandoned = copy_context()
    with pytest.raises(ScanCancelled):
        abandoned.run(scan, text)


@pytest.mark.parametrize("place", ["input"])
def test_a_scan_stops_when_its_client_leaves(serve, upstream, monkeypatch, place):
    gateway, text = serve({"use": "pii", "apply_to": [place]}), "".join(f"+1{n}," for n in range(2_000_000, 2_009_000))
    looks, has_left, has_ended, scan = [], Event(), Event(), Scanner.scan

    def look(context):
        looks.append(context)
        return not has_left.wait(30)

    def watched_scan(self, *arguments, **options):
        try:
            return scan(self, *arguments, **options)
        finally:
            if looks:
                has_ended.set()

    monkeypatch.setattr(numbers, "has_words", look)
    monkeypatch.setattr(Scanner, "scan", watched_scan)
    upstream.says(text)
    body = json.dumps({"model": "m", "messages": [user(text if place == "input" else "hi")]}).encode()
    with socket.create_connection(("127.0.0.1", gateway.http.base_url.port)) as client:
        client.sendall(HEAD % len(body) + body)
        eventually(lambda: looks)
    eventually(lambda: gateway.metric("requests_total", status="499"))
    has_left.set()
    assert has_ended.wait(30) and len(looks) == 1


@pytest.mark.parametrize("margin", ["", "{:6}\t", "- ", "a.txt:", "2024-01-01T10:00:00Z ", "web-1  | ", "  a: b\n"])
def test_a_list_of_secrets_that_are_labels_too_is_read_once(margin, monkeypatch):
    read, scalar = [], nested.scalar
    monkeypatch.setattr(nested, "scalar", lambda *given: read.append(given) or scalar(*given))
    text = "".join(f"{margin.format(number)}password{number}\r\n" for number in range(1000, 1200))
    assert len(found(text)) == 199
    assert len(read) < 1000
