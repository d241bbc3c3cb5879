"""Where the database is, as a policy gives it."""

import os
from urllib.parse import urlsplit

IN_STATE_FOLDER, IN_MEMORY = "local", "memory"
_SQLITE = "sqlite:///"


def check_database(url: str, folder: str) -> str:
    """The address in its usual form. A relative path starts at the policy's `folder`."""
    url = url.strip()
    scheme, _, rest = url.partition("://")
    if url in (IN_STATE_FOLDER, IN_MEMORY):
        return url
    if url.startswith(_SQLITE) and (path := url.removeprefix(_SQLITE)):
        return _SQLITE + os.path.abspath(os.path.join(folder, os.path.expanduser(path)))
    if scheme.lower() not in ("postgresql", "postgres", "postgresql+psycopg") or not rest:
        raise ValueError("must be a URL such as postgresql://user:password@host/name or sqlite:///records.sqlite")
    try:
        hosts = urlsplit(url).netloc.rpartition("@")[2]
        is_readable = all(urlsplit(f"//{host}").port != 0 for host in hosts.split(","))
    except ValueError:
        is_readable = False
    if not is_readable:
        raise ValueError("has a port that is no number. In a password, write / as %2F, ? as %3F and # as %23")
    return f"postgresql://{rest}"


def sqlite_file(url: str) -> str | None:
    return url.removeprefix(_SQLITE) if url.startswith(_SQLITE) else None
