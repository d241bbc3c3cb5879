"""The public-suffix list, as tldextract ships it. Left to itself, that library would download a newer one."""

import re
from functools import cache, lru_cache

from tldextract import TLDExtract

OFFLINE = TLDExtract(suffix_list_urls=(), cache_dir=None)

_TWO_PLAIN_LABELS = re.compile(r"(?!.*xn--)[a-z0-9-]+\.([a-z]+)")


def has_public_suffix(domain: str) -> bool:
    """Names that the list does not mention are all alike to it, so few domains need a slow look-up of their own."""
    if (plain := _TWO_PLAIN_LABELS.fullmatch(domain)) and domain not in _endings():
        return plain[1] in _endings() and _look_up(f"unlisted.{plain[1]}")
    return _look_up(domain)


@cache
def _endings() -> frozenset[str]:
    """The last label of each suffix, and the last two."""
    return frozenset(".".join(each.lstrip("!").split(".")[-count:]) for each in OFFLINE.tlds for count in (1, 2))


@lru_cache(maxsize=4096)
def _look_up(domain: str) -> bool:
    return bool(OFFLINE(f"host.{domain}").fqdn)
