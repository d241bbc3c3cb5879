"""Paths and links as text: one spelling for each, and where a path lies. No file system is asked."""

import posixpath
import re
from unicodedata import normalize
from urllib.parse import unquote

from handrail.effects.model import COMPUTED

_DRIVE = re.compile(r"[A-Za-z]:(?:[\\/]|$)")
_HOME = re.compile(r"(?:~[^/]*|/(?:(?:mnt/)?[a-z]/users|home|users|var/home)/[^/]+|/(?:var/)?root)(?=/|$)", re.I)
_OWN_ROOT = re.compile(r"^(?:/proc/[^/]+/root)+(?=/|$)|^/private(?=/(?:etc|var|tmp)\b)")
_SCHEME = re.compile(r"[A-Za-z][\w+.-]{0,30}://")
_AUTHORITY = re.compile(r"[^/?#]*")
_VAGUE = re.compile(f"[*?[{COMPUTED}]")


def is_vague(text: str) -> bool:
    """Whether it has a wildcard or a computed part."""
    return _VAGUE.search(text) is not None


def resolve(path: str, folder: str) -> str:
    """`path` as seen from `folder`, without `.` or `..` within it."""
    if _DRIVE.match(path):
        path = "/" + path[3:].replace("\\", "/")
    elif path.startswith("~\\"):
        path = path.replace("\\", "/")
    if not path.startswith(("/", "~", COMPUTED)) and folder:
        path = f"{folder}/{path}"
    if path.startswith("~") and ".." in path:
        first, _, rest = path.partition("/")
        path = posixpath.normpath(f"/home/{first}/{rest}")
        path = path.removeprefix("/home/") if path.startswith(f"/home/{first}") else path
    elif path.startswith(COMPUTED) and ".." in path:
        return f"{COMPUTED}/{posixpath.normpath(path.partition('/')[2])}".removesuffix("/.")
    path = posixpath.normpath(path)
    if path.startswith("//"):
        path = path[1:]
    if path.startswith("/pr"):
        path = _OWN_ROOT.sub("", path) or "/"
    return path


def from_home(path: str) -> str:
    """The path with `~` for anyone's home folder."""
    home = _HOME.match(path)
    return "~" + path[home.end() :] if home else path


def with_home_of(project: str, path: str) -> str:
    """The path with `~` spelled out, where the project shows what it is."""
    if (path == "~" or path.startswith("~/")) and (home := _HOME.match(project)):
        return home[0] + path[1:]
    return path


def inside(path: str, project: str) -> str | None:
    """The path from the project's folder, which is ".", or None if it lies elsewhere."""
    if not project:
        return None if path.startswith(("/", "~", COMPUTED, "../")) or path == ".." else path
    path = with_home_of(project, path)
    if path == project:
        return "."
    folder = project.rstrip("/") + "/"
    return path[len(folder) :] if path.startswith(folder) else None


def is_link(text: str) -> bool:
    return _SCHEME.match(text) is not None


def in_file_link(link: str) -> str:
    return unquote(re.sub(r"^//[^/~]*", "", link[5:]))


def hosts_of(link: str) -> list[str]:
    """The host of a link or of `user@host:path`. There are two where programs disagree on a backslash."""
    link = re.sub(r"[\t\r\n]", "", link).strip()
    rest = re.sub(r"^(?:[A-Za-z][\w+.-]{0,30}:(?=[/\\]{2})|(?i:https?):)?[/\\]*", "", link, count=1)
    authority = match[0] if (match := _AUTHORITY.match(rest)) else ""
    return [host for host in dict.fromkeys(map(_host, (authority, authority.partition("\\")[0]))) if host]


def _host(authority: str) -> str:
    host = authority.rpartition("@")[2]
    host = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if "%" in host or not host.isascii():
        host = normalize("NFKC", unquote(host)).replace("。", ".")
    return host.lower().rstrip(".")
