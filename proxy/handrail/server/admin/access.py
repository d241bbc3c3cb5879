"""Who an admin is, and what their role lets them do. No route can be added without a role."""

import hmac
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, get_args

from fastapi import APIRouter, Depends, Request, Response
from starlette.convertors import PathConvertor, register_url_convertor

from handrail import jsonio
from handrail.errors import BadRequest, HandrailError
from handrail.jsonio import Json
from handrail.policy.company_options import Role
from handrail.policy.reloading import LivePolicy
from handrail.policy.runtime import Runtime
from handrail.server.admin.bodies import json_response
from handrail.server.tickets import approval_of
from handrail.sessions.callers import bearer_token
from handrail.telemetry import log

_ROLES = get_args(Role)


class _AnyText(PathConvertor):
    regex = "(?s:.*)"  # `path` stops at a line end, which a client can put in its `user`.


register_url_convertor("text", _AnyText())


class Admin(NamedTuple):
    name: str
    role: Role
    only_approval: str | None = None  # For the holder of a ticket.


class Routes:
    def __init__(self, policy: LivePolicy) -> None:
        self._policy = policy
        self.router = APIRouter(prefix="/admin")
        self.add("GET", "/me", "viewer", _me)

    def add(self, method: str, path: str, role: Role, endpoint: Callable[..., Any]) -> None:
        async def authorize(request: Request) -> None:
            admin = request.state.admin = self._identify(request)
            if _ROLES.index(admin.role) < _ROLES.index(role):
                message = f"This needs the role '{role}', and '{admin.name}' has the role '{admin.role}'."
                raise HandrailError(403, "permission_error", "role_not_allowed", message)

        self.router.add_api_route(path, endpoint, methods=[method], dependencies=[Depends(authorize)])

    def _identify(self, request: Request) -> Admin:
        options, given = self._policy.current.options, bearer_token(request.headers)
        if not options.all_admins:
            raise BadRequest("The admin API is off, as the policy has no admin_key or admins.", "admin_disabled", 404)
        only = options.admin_key and approval_of(given, options.admin_key)
        if only and request.scope["path"] in ("/admin/me", "/admin/approvals", f"/admin/approvals/{only}"):
            return Admin("link", "approver", only)
        is_given = partial(hmac.compare_digest, jsonio.utf8(given))
        if admin := next((each for each in options.all_admins if is_given(each.key.encode())), None):
            return Admin(admin.name, admin.role)
        message = "Send an admin's key as a bearer token."
        raise HandrailError(401, "authentication_error", "invalid_admin_key", message, {"www-authenticate": "Bearer"})


def admin_of(request: Request) -> Admin:
    admin: Admin = request.state.admin
    return admin


def report(runtime: Runtime, request: Request, event: str, **fields: Json) -> None:
    """Says in the log and in the audit log who decided or changed what."""
    fields = {**fields, "by": admin_of(request).name}
    log.info(event, **fields)
    if runtime.audit:
        runtime.audit.write(event, fields)


async def _me(request: Request) -> Response:
    return json_response(admin_of(request)._asdict())
