"""The public-suffix list, as tldextract ships it. By default that library would download a newer one."""

from tldextract import TLDExtract

OFFLINE = TLDExtract(suffix_list_urls=(), cache_dir=None)


def has_public_suffix(domain: str) -> bool:
    return bool(OFFLINE(f"host.{domain}").fqdn)
