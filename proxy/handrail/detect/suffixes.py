"""The public-suffix list, as tldextract ships it. Left to itself, that library would download a newer one."""

from functools import lru_cache

from tldextract import TLDExtract

OFFLINE = TLDExtract(suffix_list_urls=(), cache_dir=None)


@lru_cache(maxsize=4096)
def has_public_suffix(domain: str) -> bool:
    return bool(OFFLINE(f"host.{domain}").fqdn)
