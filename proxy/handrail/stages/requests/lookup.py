"""Fetches a prompt's variables, from a URL that holds a client's values and must not be steered by them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from urllib.parse import urlsplit

from handrail import jsonio
from handrail.api import Call, StageCache, Unavailable, asking, check_url
from handrail.jsonio import Json

_MAX_URL = 8000


def with_fixed_host(template: str) -> str:
    origin = re.match(r"[^/]*//[^/?]*|", template)
    assert origin
    if "{" in check_url(origin[0]):
        raise ValueError("must have a fixed host; only its path and query can hold variables")
    return template


@dataclass(frozen=True)
class Lookup:
    call: Call
    stage: str
    template: str
    headers: Mapping[str, str]
    timeout: float
    ttl: float

    async def variables_at(self, url: str) -> Json:
        """The variables that `url` answers with. `url` is `template`, filled in."""
        if len(url) > _MAX_URL or {".", ".."}.intersection(urlsplit(url).path.split("/")):
            raise Unavailable("a value makes its lookup's URL too long, or would lead it to another path")
        if _empty_segments(url) > _empty_segments(self.template):  # With no id, it would ask for a collection.
            return {}
        if not self.ttl:
            return await self._fetch(url)
        cache = StageCache(self.call, self.stage, self.ttl)
        return await cache.once(cache.key(url), partial(self._fetch, url), self.timeout)

    async def _fetch(self, url: str) -> Json:
        with asking("lookup", self.call, self.stage):
            try:
                found = jsonio.loads(await self.call.request.services.webhooks.get(url, self.timeout, self.headers))
            except ValueError:
                found = None
            if not isinstance(found, dict):
                raise Unavailable("its lookup did not answer with a JSON object")
        return found


def _empty_segments(url: str) -> int:
    return url.partition("?")[0].split("/").count("")
