"""Whether a host's name or address means this machine. No name is resolved."""

from ipaddress import IPv4Address, IPv6Address, ip_address


def is_loopback(host: str) -> bool:
    return address.is_loopback if (address := _address_of(host)) else host.lower() == "localhost"


def reaches_this_machine(host: str) -> bool:
    """Whether a connection to the host stays here. One to 0.0.0.0 does, though to listen there is to be exposed."""
    return is_loopback(host) or bool((address := _address_of(host)) and address.is_unspecified)


def _address_of(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
