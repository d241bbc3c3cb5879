"""Makes, lists and revokes keys."""

import re
import time
from contextlib import suppress
from typing import Annotated

from fastapi import Request, Response
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from handrail import jsonio
from handrail.errors import BadRequest
from handrail.jsonio import Json
from handrail.periods import span_of, written
from handrail.policy.reloading import LivePolicy
from handrail.policy.runtime import Runtime
from handrail.records.entries import DatabaseDown
from handrail.server.admin.access import Routes, admin_of, report
from handrail.server.admin.bodies import body_of, json_response, query_of, validated
from handrail.sessions.keys import Key, hash_of, new_key
from handrail.spelling import with_hint

_MAX_METADATA = 8 << 10


def _check_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.@+-]{0,63}", name):
        raise ValueError("must be up to 64 letters, digits and . _ - @ +, and start with a letter or a digit")
    return name


def _check_metadata(metadata: dict[str, Json]) -> dict[str, Json]:
    if len(data := jsonio.dumps(metadata)) > _MAX_METADATA or b"\\u0000" in data:
        raise ValueError(f"must be at most {_MAX_METADATA >> 10} KB, with no NUL")
    plain: dict[str, Json] = jsonio.well_formed(jsonio.plain(metadata))
    return plain


_Glob = Annotated[str, Field(pattern=r"^[^\s\x00]{1,200}$")]


class _NewKey(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    name: Annotated[str, AfterValidator(_check_name)]
    team: str | None = None
    models: Annotated[list[_Glob], Field(min_length=1, max_length=200)] | None = None
    expires: Annotated[str | float, AfterValidator(lambda given: span_of(str(given))[1])] | None = None
    metadata: Annotated[dict[str, Json], AfterValidator(_check_metadata)] = {}


class KeyRoutes:
    def __init__(self, routes: Routes, policy: LivePolicy) -> None:
        self._policy = policy
        routes.add("GET", "/keys", "viewer", self._list)
        routes.add("POST", "/keys", "admin", self._create)
        routes.add("DELETE", "/keys/{name:text}", "admin", self._revoke)

    async def _list(self, request: Request) -> Response:
        query_of(request, ())
        await (runtime := self._policy.current).stored_keys.load()
        by_name = runtime.keys_by_name()
        # The file can give a name to a second key, and both then work.
        active = (key for key in runtime.all_keys() if key.status == "active" and key.hash != by_name[key.name].hash)
        keys = sorted([*by_name.values(), *active], key=lambda key: key.name)
        return json_response({"data": list(map(_shown, keys))})

    async def _create(self, request: Request) -> Response:
        wanted, runtime = validated(_NewKey, await body_of(request)), self._policy.current
        if not runtime.options.requires_key:
            raise BadRequest("The policy lets anyone call, so a key would mean nothing. Give it 'teams' or 'keys'.")
        if wanted.team is not None and wanted.team not in (teams := runtime.options.teams):
            raise BadRequest(with_hint(f"'team': unknown team {wanted.team[:64]!r}", wanted.team[:64], teams))
        text, expires = new_key(), None if wanted.expires is None else float(wanted.expires)
        key = Key(wanted.name, hash_of(text), wanted.team or "", wanted.models, expires, wanted.metadata)
        key.created, key.created_by = time.time(), admin_of(request).name
        if any(each.name == key.name for each in runtime.callers.keys.values()):
            message = f"There is already a key named '{key.name}'. Remove it from the policy's file first."
            raise BadRequest(message, "key_exists", 409)
        if not await runtime.records.run(lambda database: database.add_key(key)):
            raise BadRequest(f"There is already a key named '{key.name}'.", "key_exists", 409)
        shown = _shown(key)
        report(runtime, request, "key_created", **{name: shown[name] for name in ("name", "team", "models", "expires")})
        await _take_effect(runtime)
        return json_response({"key": text, **shown}, 201)

    async def _revoke(self, name: str, request: Request) -> Response:
        runtime, admin = self._policy.current, admin_of(request).name
        in_file = next((key for key in runtime.callers.keys.values() if key.name == name), None)
        if "\0" in name or not await runtime.records.run(lambda database: database.revoke_key(name, admin, in_file)):
            raise BadRequest(f"There is no key named {name[:64]!r}.", "key_not_found", 404)
        report(runtime, request, "key_revoked", name=name)
        await _take_effect(runtime)
        if in_file:
            await runtime.stored_keys.note_revoked(in_file)
        return json_response({"name": name, "status": "revoked"})


async def _take_effect(runtime: Runtime) -> None:
    with suppress(DatabaseDown):  # The change is made, and the next check will find it.
        await runtime.stored_keys.load()


def _shown(key: Key) -> dict[str, Json]:
    times = {name: getattr(key, name) for name in ("expires", "created", "revoked")}
    return {
        "name": key.name,
        "team": key.team or None,
        "models": key.models,
        "metadata": key.metadata,
        "status": key.status,
        "source": "policy" if key.created is None else "api",
        **{name: None if moment is None else written(moment) for name, moment in times.items()},
        "created_by": key.created_by or None,
        "revoked_by": key.revoked_by or None,
    }
