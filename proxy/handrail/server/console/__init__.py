"""The console's page and assets. They hold no data, so they need no key: the page asks the admin API for it."""

from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

# Not from `mimetypes`, which follows the host's settings: a browser refuses a module of the wrong type.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILES = {path.name: path for path in (Path(__file__).parent / "static").iterdir() if path.suffix in _TYPES}
_PAGE = _FILES.pop("index.html")

# The page shows what a model wrote, beside the key that approves it.
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "content-security-policy": "; ".join(_CONTENT_SECURITY_POLICY),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
}

router = APIRouter()


@router.api_route("/console", methods=["GET", "HEAD"])
def page() -> Response:
    return _send(_PAGE)


@router.api_route("/console/", methods=["GET", "HEAD"])
def page_with_slash() -> Response:
    # Relative, like every address in the page, so that it works under a reverse proxy's prefix.
    return RedirectResponse("../console")


@router.api_route("/console/{name}", methods=["GET", "HEAD"])
def asset(name: str) -> Response:
    return _send(_FILES[name]) if name in _FILES else PlainTextResponse("The console has no such file.", 404, _HEADERS)


def _send(path: Path) -> Response:
    return Response(path.read_bytes(), headers=_HEADERS, media_type=_TYPES[path.suffix])
