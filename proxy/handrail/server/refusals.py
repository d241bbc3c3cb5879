"""Makes a refusal final for the clients that would send the same request again."""

from collections.abc import Mapping

from handrail.errors import HandrailError, Refusal

# By how a client's name begins. Codex retries all but a 400. After a 400, 403 or 422, Claude Code tries again without
# one feature after another.
_FINAL_STATUS = {"codex": 400, "claude-cli/": 451}


def as_final(error: HandrailError, headers: Mapping[str, str]) -> HandrailError:
    for client, status in _FINAL_STATUS.items() if isinstance(error, Refusal) else ():
        if headers.get("user-agent", "").lower().startswith(client):
            return HandrailError(status, error.type, error.code, error.message, error.headers)
    return error
