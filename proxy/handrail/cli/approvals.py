import json
import os
import re
from argparse import Namespace

import httpx2

from handrail import jsonio
from handrail.cli import CommandError, standard_input
from handrail.dialects.parts import mapping
from handrail.jsonio import Json
from handrail.proxies import Proxies, UnusableProxy

_CONTEXT = {
    "key": "Key",
    "user": "User",
    "model": "Model",
    "session": "Session",
    "reason": "Why",
    "passage": "It read",
    "user_text": "User said",
    "assistant_text": "Model said",
    "arguments_text": "Arguments",
}
_DONE = {"approve": "Approved", "edit": "Approved with edits:", "reject": "Rejected", "respond": "Answered"}
_NOT_ASCII = re.compile("[^ -~]+")  # Escaped, so that JSON too is safe on a terminal.
# Printable by Python's account, yet drawn as nothing: fillers, joiners, variation selectors and the blank Braille cell.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")


def run(options: Namespace) -> None:
    if options.decision:
        reply = _call_admin_api(options.url, f"/admin/approvals/{_checked(options.id)}", _decision(options))
    else:
        reply = _call_admin_api(options.url, "/admin/approvals")
    if options.json:
        print(_NOT_ASCII.sub(lambda run: json.dumps(run[0])[1:-1], jsonio.dumps(reply).decode()))
    elif options.decision:
        print(f"{_DONE[options.decision]} {options.id}.")
    else:
        listing = "\n\n".join(_describe(approval, reply["now"]) for approval in reply["data"])
        print(listing or "No call waits for approval.")


def _checked(approval_id: str) -> str:
    if not re.fullmatch("[0-9a-f]+", approval_id):
        raise CommandError(f"'{_visible(approval_id)}' is not an approval's id. `handrail approvals` lists them.")
    return approval_id


def _decision(options: Namespace) -> Json:
    given = {field: getattr(options, field, None) for field in ("arguments", "message")}
    return {"decision": options.decision} | {field: _text(value) for field, value in given.items() if value is not None}


def _text(argument: str) -> str:
    return standard_input() if argument == "-" else argument


def _call_admin_api(url: str, path: str, body: Json = None) -> Json:
    key = os.environ.get("HANDRAIL_ADMIN_KEY", "").strip()
    if not key or not key.isprintable():
        raise CommandError("Set HANDRAIL_ADMIN_KEY to the policy's admin_key.")
    is_tls = url.startswith("https:")
    try:
        response = httpx2.request(
            "POST" if body else "GET",
            url.rstrip("/").removesuffix("/v1") + path,
            content=body and jsonio.dumps(body),
            headers={b"authorization": f"Bearer {key}".encode(), b"content-type": b"application/json"},
            timeout=15,
            trust_env=False,
            verify=httpx2.create_ssl_context() if is_tls else True,
            proxy=Proxies().for_url(url) if is_tls else None,  # Over plain HTTP, a proxy would see the key.
        )
    except UnusableProxy as error:
        raise CommandError(f"{error}.") from None
    except (httpx2.InvalidURL, httpx2.UnsupportedProtocol, ValueError):
        raise CommandError(f"'{url}' is not an http or https URL. Check --url or HANDRAIL_URL.") from None
    except httpx2.HTTPError as error:
        cause = _visible(str(error)) or type(error).__name__
        raise CommandError(f"Cannot reach Handrail at {url}: {cause}. Check --url or HANDRAIL_URL.") from None
    try:
        reply = mapping(jsonio.loads(response.content))
    except ValueError:
        reply = {}
    if response.is_success and reply and (body or reply.keys() >= {"now", "data"}):
        return reply
    raise CommandError(_explain(url, response.status_code, mapping(reply.get("error"))))


def _explain(url: str, status: int, error: Json) -> str:
    if status == 401:
        return "Handrail does not accept the key in HANDRAIL_ADMIN_KEY."
    if status == 409:
        return "Your decision was not applied: the call was already decided, or had expired."
    if error.get("code") == "admin_disabled":
        return "The admin API is off. Set admin_key in the policy to turn it on."
    return _visible(str(error.get("message") or f"{url} did not answer as Handrail does (HTTP {status})."))


def _describe(approval: Json, now: float) -> str:
    minutes, seconds = divmod(max(0, round(approval["expires_at"] - now)), 60)
    heading = f"{approval['id']}  {approval['tool']}  {minutes}:{seconds:02} left"
    context = [f"  {label:<11}{approval[field]}" for field, label in _CONTEXT.items() if approval.get(field)]
    return "\n".join(map(_visible, [heading, *context]))


def _visible(text: str) -> str:
    """Escapes what could steer a terminal or hide from the reader. Line ends too, or a model could forge an entry."""
    return "".join(each if each.isprintable() and not _BLANK.match(each) else json.dumps(each)[1:-1] for each in text)
