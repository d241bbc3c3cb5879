"""What the commands that use the admin API share."""

import json
import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from urllib.parse import quote

import httpx2

from handrail import jsonio
from handrail.cli import CommandError
from handrail.dialects.parts import mapping
from handrail.jsonio import Json

_NOT_ASCII = re.compile("[^ -~]+")  # Escaped, so that JSON too is safe on a terminal.
# Printable by Python's account, yet drawn as nothing: fillers, joiners, variation selectors and the blank Braille cell.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")


def send(url: str, method: str, path: str, body: Json = None, query: Mapping[str, Json] = {}) -> httpx2.Response:
    """The answer, if it is a success."""
    key = os.environ.get("HANDRAIL_ADMIN_KEY", "").strip()
    if not key or not key.isprintable():
        raise CommandError("Set HANDRAIL_ADMIN_KEY to the policy's admin_key, or to your own key among its admins.")
    try:
        response = httpx2.request(
            method,
            url.rstrip("/").removesuffix("/v1") + path,
            params={name: value for name, value in query.items() if value is not None},
            content=body and jsonio.dumps(body),
            headers={b"authorization": f"Bearer {key}".encode(), b"content-type": b"application/json"},
            timeout=30,
            trust_env=url.startswith("https:"),  # Over plain HTTP, a proxy from the environment would see the key.
        )
    except (httpx2.InvalidURL, httpx2.UnsupportedProtocol):
        raise CommandError(f"'{url}' is not an http or https URL. Check --url or HANDRAIL_URL.") from None
    except httpx2.HTTPError as error:
        cause = visible(str(error)) or type(error).__name__
        raise CommandError(f"Cannot reach Handrail at {url}: {cause}. Check --url or HANDRAIL_URL.") from None
    if not response.is_success:
        raise CommandError(_explain(url, response))
    return response


def call(url: str, method: str, path: str, body: Json = None, query: Mapping[str, Json] = {}, *, having: str) -> Json:
    """The answer's JSON. Unless it is Handrail that answers, it will lack the field `having`."""
    response = send(url, method, path, body, query)
    if having not in (reply := _object_in(response)):
        raise CommandError(_explain(url, response))
    return reply


def segment(name: str) -> str:
    """A name as part of a path. Dots are escaped too, or `..` would lead to another route."""
    return quote(name, safe="", errors="replace").replace(".", "%2E")


def _object_in(response: httpx2.Response) -> dict[str, Json]:
    try:
        return mapping(jsonio.loads(response.content))
    except ValueError:
        return {}


def _explain(url: str, response: httpx2.Response) -> str:
    status, error = response.status_code, mapping(_object_in(response).get("error"))
    if status == 401:
        return "Handrail does not accept the key in HANDRAIL_ADMIN_KEY."
    if error.get("code") == "already_decided":
        return "Your decision was not applied: the call was already decided, or had expired."
    if error.get("code") == "admin_disabled":
        return "The admin API is off. Set admin_key in the policy to turn it on."
    return visible(str(error.get("message") or f"{url} did not answer as Handrail does (HTTP {status})."))


def print_json(value: Json) -> None:
    print(_NOT_ASCII.sub(lambda run: json.dumps(run[0])[1:-1], jsonio.dumps(value).decode()))


def print_table(heading: Sequence[str], rows: Sequence[Sequence[Json]]) -> None:
    lines = [heading, *([visible("-" if cell in (None, "") else str(cell)) for cell in row] for row in rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(line, widths, strict=True)).rstrip())


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text)


def visible(text: str) -> str:
    """Escapes what could steer a terminal or hide from the reader. Line ends too, or a model could forge an entry."""
    return "".join(each if each.isprintable() and not _BLANK.match(each) else json.dumps(each)[1:-1] for each in text)
