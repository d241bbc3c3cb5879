"""Why Redis failed, in words that an operator can act on. Its own messages can quote commands, so none is shown."""

import re
import socket
import ssl

from redis import exceptions

from handrail.store.base import StoreDown

_BY_CODE = {
    "READONLY": "it is a read-only replica; name the master, or use redis+sentinel://",
    "MASTERDOWN": "it is a replica that has lost its master",
    "LOADING": "it is still loading its data",
    "OOM": "it is out of memory; raise maxmemory or shorten sessions.ttl",
    "MISCONF": "it cannot save to its disk, so it refuses writes",
    "NOREPLICAS": "it has fewer replicas than its min-replicas-to-write",
    "BUSY": "it is busy with a script",
    "NOPERM": "its ACL denies this user a command or a key",
    "CLUSTERDOWN": "the cluster is down",
    "MOVED": "the cluster's nodes disagree on which has a slot",
    "ASK": "the cluster is moving a slot",
    "TRYAGAIN": "the cluster is moving a slot",
}
_BY_WORDS = {
    "cluster support disabled": "it is not a cluster; write redis://",
    "not allowed in cluster mode": "it is a cluster node; write redis+cluster://host:port, with no database",
    "DB index is out of range": "it has no database of that number",
    "No such master": "it knows no master of that name",
    "unknown command .SENTINEL": "it is not a sentinel",
    "unknown command": "it lacks a command; it must be Redis 6.2 or later, and a sentinel needs redis+sentinel://",
    "max number of clients": "it has reached maxclients",
}
_IN_SCRIPT = re.compile(r"Error running script.*?: +-([A-Z]+) ")  # Redis 6 wraps the errors of a script's commands.


def unavailable(cause: str) -> StoreDown:
    return StoreDown(f"the Redis store is unavailable ({cause})")


def code_of(error: BaseException) -> str:
    wrapped = _IN_SCRIPT.search(str(error))
    return wrapped[1] if wrapped else getattr(error, "status_code", None) or ""


def cause_of(error: BaseException, tls: bool) -> str:
    if known := _BY_CODE.get(code_of(error)):
        return known
    if isinstance(error, exceptions.AuthenticationError | exceptions.AuthenticationWrongNumberOfArgsError):
        return "it needs a password" if code_of(error) == "NOAUTH" else "it refuses the user name or password"
    if known := next((cause for words, cause in _BY_WORDS.items() if re.search(words, str(error))), None):
        return known
    match error.__cause__ if isinstance(error, exceptions.ConnectionError) else error:
        case ssl.SSLCertVerificationError(verify_message=reason):
            return f"its certificate is not accepted: {reason.rstrip('.')}; see ssl_ca_certs and the host name"
        case ssl.SSLError() as failure:
            return f"TLS failed: {getattr(failure, 'reason', None) or 'no reason given'}; see ssl_certfile"
        case socket.gaierror():
            return "its host name does not resolve"
        case TimeoutError():
            return "it does not answer" + (", or does not speak TLS" if tls else "")
        case ConnectionResetError() | BrokenPipeError() | None:
            return f"it closed the connection; if it always does, it may want {'ssl_certfile' if tls else 'rediss://'}"
        case OSError():
            return "it cannot be connected to"
    return f"{type(error).__name__} {code_of(error)}".strip()
