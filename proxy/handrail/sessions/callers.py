"""Who is calling, and which session they name."""

import re
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase

from handrail.errors import HandrailError
from handrail.frozen import Frozen
from handrail.jsonio import Json
from handrail.sessions.keys import MADE_PREFIX, Key, hash_of
from handrail.sessions.subagents import PARENT_HEADERS, parent_name_in

KEY_HEADER = "x-handrail-key"

CREDENTIAL_HEADERS = ("authorization", "x-api-key", "api-key")
_PROXY_IDS = frozenset({"litellm_session_id", "litellm_trace_id", "litellm_call_id"})
_SESSION_HEADERS = ("x-session-id", "session-id", "session_id", "x-openwebui-chat-id")
_VENDOR_SESSION_HEADER = re.compile(r"x-[a-z0-9-]+-session-id")


class Caller(Frozen):
    scope: str  # A hash that stands for the caller in the store.
    key_name: str
    key_metadata: Mapping[str, Json]
    team: str = ""
    model_lists: Sequence[Sequence[str]] = ()  # Its key's and its team's. A model must fit a glob of each.

    @property
    def team_scope(self) -> str:
        return team_scope(self.team) if self.team else self.scope

    def may_use(self, model: str) -> bool:
        return all(any(_fits(model, glob) for glob in globs) for globs in self.model_lists)

    def check_model(self, model: str) -> None:
        if not self.may_use(model):
            allowed = ", and also one of: ".join(map(", ".join, self.model_lists))
            message = f"This key may not use that model. It must be one of: {allowed}."
            raise HandrailError(403, "policy_violation", "model_not_allowed", message)


class BadKey(HandrailError):
    def __init__(self, problem: str, key: Key | None = None, *, may_be_new: bool = False) -> None:
        super().__init__(401, "authentication_error", "invalid_api_key", f"{problem}.", {"www-authenticate": "Bearer"})
        self.key = key
        self.may_be_new = may_be_new  # It looks like one that an admin made, perhaps just now at another replica.


class Callers:
    def __init__(
        self,
        keys: Sequence[Key],
        *,
        required: bool = False,
        teams: Mapping[str, Sequence[str] | None] = {},
        stored: Callable[[str], Key | None] = lambda _: None,
    ) -> None:
        """With no `keys` anyone may call, unless one is `required`. `teams` has each one's models.

        `stored` finds a key in the database by its hash. A key of the file is there only if it was revoked.
        """
        self._is_open = not (keys or required)
        self.keys = {key.hash: key for key in keys}  # By hash, so that the time taken says nothing about a key.
        self._teams, self._stored = teams, stored

    def with_keys(self, keys: Sequence[Key]) -> "Callers":
        return Callers(keys, required=not self._is_open, teams=self._teams, stored=self._stored)

    def identify(self, headers: Mapping[str, str]) -> Caller:
        bearer = bearer_token(headers)
        others = (headers.get("x-api-key", ""), headers.get("api-key", ""))
        own = headers.get(KEY_HEADER, "")
        if self._is_open:
            credential = bearer or headers.get("authorization") or others[0] or others[1]
            return Caller(hash_of(f"credential:{credential}\n{own}" if own else f"credential:{credential}"), "", {})
        given = (own,) if own else (bearer, *others)
        for credential in given:
            if key := self._find(hash_of(credential)):
                return self.caller_for(key)
        problem = "This API key is not one of the policy's keys" if any(given) else "No API key was sent"
        problem = f"The key in {KEY_HEADER} is not one of the policy's keys" if own else problem
        raise BadKey(problem, may_be_new=any(each.startswith(MADE_PREFIX) for each in given))

    def caller_for(self, key: Key) -> Caller:
        if (status := key.status) != "active":
            raise BadKey(f"This API key has {'expired' if status == 'expired' else 'been revoked'}", key)
        if key.team and key.team not in self._teams:  # It would be rid of that team's stages.
            raise BadKey("This API key's team is no longer in the policy", key)
        lists = [globs for globs in (key.models, self._teams.get(key.team)) if globs is not None]
        return Caller(key_scope(key.name), key.name, key.metadata, key.team, lists)

    def _find(self, hash: str) -> Key | None:
        stored = self._stored(hash)
        return stored if stored and stored.revoked else self.keys.get(hash, stored)

    def is_key(self, value: str) -> bool:
        """Whether the value is one of our keys, alone or after a scheme such as `Bearer`."""
        return any(self._find(hash_of(each.strip())) for each in (value, value.partition(" ")[2]))

    def remove_keys(self, headers: dict[str, str]) -> None:
        """Takes the policy's keys out of the headers that could otherwise go on as the client's own credential."""
        for name in CREDENTIAL_HEADERS:
            if name in headers and self.is_key(headers[name]):
                del headers[name]


def bearer_token(headers: Mapping[str, str]) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def session_name_in(headers: Mapping[str, str], body: Mapping[str, Json]) -> str | None:
    vendor_headers = [name for name in headers if _VENDOR_SESSION_HEADER.fullmatch(name) and name not in PARENT_HEADERS]
    if headers.get("user-agent", "").startswith("opencode/"):  # Others send one such value for many conversations.
        vendor_headers.append("x-session-affinity")
    for name in (*_SESSION_HEADERS, *vendor_headers):
        if session := headers.get(name):
            return session
    named = body.get("litellm_session_id")
    return named if isinstance(named, str) and named else parent_name_in(headers)


def without_proxy_ids(body: dict[str, Json]) -> dict[str, Json]:
    """The body without the ids that a client gives to its proxy. A provider may refuse them, and need not know them.

    LiteLLM's other fields stay: it may be the upstream, and would then silently skip a guardrail or a tag's budget.
    """
    return body if _PROXY_IDS.isdisjoint(body) else {key: body[key] for key in body if key not in _PROXY_IDS}


def _fits(model: str, glob: str) -> bool:
    """A name can have brackets, as in `[1m]`. A wildcard takes no comma, as LiteLLM would call each model of `a,b`."""
    return model == glob or ("," not in model and fnmatchcase(model, glob))


def key_scope(name: str) -> str:
    return hash_of(f"key:{name}")


def team_scope(name: str) -> str:
    return hash_of(f"team:{name}")


ANONYMOUS = Callers([]).identify({})  # Who sends no credential, under a policy that has no keys.
