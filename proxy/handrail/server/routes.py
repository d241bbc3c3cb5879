"""What a request's method and path ask for."""

import re

from handrail.dialects.base import Dialect
from handrail.dialects.registry import BY_PATH, DIALECTS, MODELS_PATH, PASSABLE, dialect_for
from handrail.frozen import Frozen

_AZURE = re.compile(r"/openai(?:/v1)?(/.+)")
_DEPLOYMENT = re.compile(r"/openai/deployments/(.+?)(/chat/completions|/completions|/embeddings|/responses)")
_SERVED = [*(f"{each.method} {each.path}" for each in DIALECTS), f"GET {MODELS_PATH}", f"GET {MODELS_PATH}/{{id}}"]

UNKNOWN = (
    f"Unknown route. Handrail serves {', '.join(_SERVED)}, Azure's paths for these under /openai, "
    "and what the policy lists under 'passthrough'."
)


class Route(Frozen):
    name: str  # For metrics and logs.
    path: str  # As OpenAI or Anthropic would spell it.
    dialect: Dialect | None = None
    model: str = ""  # If the path names one.
    is_azures: bool = False

    @property
    def own_parameters(self) -> tuple[str, ...]:
        """The names in a query that are addressed to Handrail, and so never go on."""
        paging = ("after_id", "before_id", "limit") if self.name == "models" else ()
        return (*paging, "api-version") if self.is_azures else paging


_GUARDED = {path: Route(dialect.route, path, dialect) for path, dialect in BY_PATH.items()}


def find(method: str, path: str, passthrough: re.Pattern[str]) -> Route | None:
    if path in _GUARDED:
        return _GUARDED[path] if method == "POST" else None
    if (method, path) == ("GET", MODELS_PATH):
        return Route("models", path)
    dialect = dialect_for(method, path)
    if (not dialect or path in PASSABLE) and passthrough.fullmatch(f"{method} {path}"):
        return Route("passthrough", path)
    if dialect:
        return Route(dialect.route, path, dialect)
    if method == "GET" and path.startswith(f"{MODELS_PATH}/") and (model := path.removeprefix(f"{MODELS_PATH}/")):
        return Route("models", path, model=model)
    if deployment := _DEPLOYMENT.fullmatch(path):
        route = find(method, f"/v1{deployment[2]}", passthrough)
        return route._replace(model=deployment[1], is_azures=True) if route and route.dialect else None
    if (azure := _AZURE.fullmatch(path)) and (route := find(method, f"/v1{azure[1]}", passthrough)):
        return route._replace(is_azures=True)
    return None
