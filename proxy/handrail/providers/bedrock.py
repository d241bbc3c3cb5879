"""Claude on Amazon Bedrock, by InvokeModel."""

import base64
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from handrail import jsonio
from handrail.dialects import sse
from handrail.dialects.events import BrokenReply
from handrail.dialects.parsing import parse
from handrail.dialects.parts import mapping, sequence, string
from handrail.errors import FailureKind
from handrail.jsonio import Json
from handrail.providers.anthropic import error_body
from handrail.providers.base import url_for
from handrail.providers.claude_cloud import COUNT_PATH, MESSAGES_PATH, ClaudeCloud, take_betas
from handrail.providers.cloud import LIBRARY_TIMEOUT, CloudSettings, Decoder, Request, WholeDecoder, segment
from handrail.providers.event_stream import Message, MessageReader
from handrail.proxies import Proxies, ca_bundle

_TOKENS_FOR_A_COUNT = 1024
# What an exception means, where no status says so: in a stream, or with the 400 of a spent quota.
_STATUSES = {
    "validationexception": 400,
    "accessdeniedexception": 403,
    "modeltimeoutexception": 408,
    "throttlingexception": 429,
    "servicequotaexceededexception": 429,
    "serviceunavailableexception": 503,
}
_SIGNATURE = re.compile(r"(?<=Signature=)[0-9a-f]{64}")


class Bedrock(ClaudeCloud):
    first_version = "bedrock-2023-05-31"
    refused_betas = (*ClaudeCloud.refused_betas, "token-efficient-tools-2026-")
    extra, modules = "bedrock", ("botocore",)
    takes = needs = ("region",)

    def default_url(self, settings: CloudSettings) -> str:
        domain = "amazonaws.com.cn" if settings.region.startswith("cn-") else "amazonaws.com"
        return f"https://bedrock-runtime.{settings.region}.{domain}"

    def request(
        self, settings: CloudSettings, base: str, method: str, path: str, headers: dict[str, str], body: bytes
    ) -> Request:
        route = path.partition("?")[0]
        if route not in (MESSAGES_PATH, COUNT_PATH):
            return Request(method, url_for(base, path), headers, body)
        fields = self.fields_of(headers, body)
        model, is_stream = segment(fields.pop("model", None), safe=":"), fields.pop("stream", False)
        if betas := take_betas(headers):
            own = sequence(fields.get("anthropic_beta"))
            fields["anthropic_beta"] = [*own, *(each for each in dict.fromkeys(betas) if each not in own)]
        if (profile := headers.pop("anthropic-user-profile-id", None)) and route == MESSAGES_PATH:
            fields.setdefault("user_profile_id", profile)
        action = "invoke-with-response-stream" if is_stream else "invoke"
        if route == COUNT_PATH:
            action, fields = "count-tokens", _count_request(fields)
        url = url_for(base, f"/model/{model}/{action}")
        return Request(method, url, {**headers, "accept": "application/json"}, jsonio.dumps(fields))

    def decoder(self, path: str, status: int, received: Mapping[str, str], relayed: dict[str, str]) -> Decoder | None:
        if (route := path.partition("?")[0]) not in (MESSAGES_PATH, COUNT_PATH):
            return None
        for theirs, ours in (("x-amzn-requestid", "request-id"), ("x-amz-retry-after", "retry-after-ms")):
            if theirs in received:
                relayed[ours] = received[theirs]
        if status >= 400:
            relayed["content-type"] = "application/json"
            exception = received.get("x-amzn-errortype", "").partition(":")[0]
            return WholeDecoder(lambda body: _error(exception, status, body))
        if route == COUNT_PATH and status < 300:
            return WholeDecoder(_count_reply)
        if "amazon.eventstream" in received.get("content-type", ""):
            relayed["content-type"] = "text/event-stream"
            return _StreamDecoder()
        return None

    def error_kind(self, status: int, body: bytes) -> FailureKind:
        if b'"type":"rate_limit_error"' in body:
            return "rate_limit"
        return super().error_kind(500 if status == 424 else status, body)  # 424 is the model's own failure.

    def credentials(self, settings: CloudSettings) -> "_Credentials":
        return _Credentials(settings.region)


def _count_request(fields: dict[str, Json]) -> dict[str, Json]:
    """Bedrock counts a request that it could run, so that needs a limit above its thinking budget."""
    budget = mapping(fields.get("thinking")).get("budget_tokens")
    fields.setdefault("max_tokens", max(_TOKENS_FOR_A_COUNT, budget + 1 if isinstance(budget, int) else 0))
    return {"input": {"invokeModel": {"body": base64.b64encode(jsonio.dumps(fields)).decode()}}}


def _count_reply(body: bytes) -> bytes:
    if not isinstance(count := parse(body).get("inputTokens"), int):
        raise BrokenReply("sent no count of tokens")
    return jsonio.dumps({"input_tokens": count})


def _error(exception: str, status: int, body: bytes) -> bytes:
    message = body.decode(errors="replace")
    with suppress(BrokenReply):
        fields = parse(body)
        places = (fields.get("message"), fields.get("Message"), mapping(fields.get("error")).get("message"))
        message = next(filter(None, map(string, places)), message)
    message = _SIGNATURE.sub("[REDACTED]", message) or exception or f"HTTP {status}"
    return error_body(_STATUSES.get(exception.lower(), status), message)


class _StreamDecoder:
    def __init__(self) -> None:
        self._reader = MessageReader()

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        return filter(None, map(_frame_of, self._reader.feed(chunk)))


def _frame_of(message: Message) -> bytes:
    headers = message.headers
    if headers.get(":message-type") in ("exception", "error"):
        exception = headers.get(":exception-type") or headers.get(":error-code", "")
        said = message.payload or headers.get(":error-message", "").encode()
        return b"event: error\ndata: %b\n\n" % _error(exception, 500, said)
    if headers.get(":event-type") != "chunk":
        return b""
    try:
        payload = base64.b64decode(string(parse(message.payload).get("bytes")), validate=True)
    except ValueError:
        raise BrokenReply("sent an event that is not base64") from None
    event = jsonio.with_exact_arguments(parse(payload), payload)
    return sse.typed_frame(event) if isinstance(event.get("type"), str) else b""


class _Credentials:
    def __init__(self, region: str) -> None:
        from botocore.exceptions import NoCredentialsError
        from botocore.session import Session

        self._region, self._session = region, Session()
        if not self._session.get_config_variable("region"):  # A role is assumed at a region's own endpoint.
            self._session.set_config_variable("region", region)
        self._session.register("before-send", self._send)
        self._found = self._session.get_credentials()
        if self._found is None:
            raise NoCredentialsError

    def fetch(self) -> "_Grant":
        return _Grant(self._found, self._region)

    def _send(self, request: Any, **_: object) -> Any:
        """Sends botocore's own request, such as one to assume a role, through the proxy that we would use."""
        from botocore.httpsession import URLLib3Session

        proxy = Proxies().for_url(request.url)
        proxies = dict.fromkeys(("http", "https"), proxy) if proxy else {}
        verify = self._session.get_config_variable("ca_bundle") or ca_bundle() or True
        return URLLib3Session(verify=verify, proxies=proxies, timeout=LIBRARY_TIMEOUT).send(request)


class _Grant:
    def __init__(self, found: Any, region: str) -> None:
        from botocore.auth import SigV4Auth

        frozen = found.get_frozen_credentials()  # This renews them, if they are near their end.
        self.secrets: tuple[str, ...] = tuple(filter(None, (frozen.access_key, frozen.secret_key, frozen.token)))
        self._found = found
        self._auth = SigV4Auth(frozen, "bedrock", region)

    def is_fresh(self) -> bool:
        return not (hasattr(self._found, "refresh_needed") and self._found.refresh_needed())

    def headers_for(self, request: Request) -> Mapping[str, str]:
        from botocore.awsrequest import AWSRequest

        # Only what must be signed is: a proxy on the way may change any other header.
        signed = {name: value for name, value in request.headers.items() if name.startswith(("x-amz", "content-type"))}
        signing = AWSRequest(request.method, request.url, signed, request.body)
        self._auth.add_auth(signing)
        return {name.lower(): value for name, value in signing.headers.items()}
