"""Which network addresses a project's files may make us talk to."""

import ipaddress
import os
import socket

from resolver.problems import error
from resolver.sources.http.credentials import named_host


def hosts_named_by_user() -> set[str]:
    """Hosts that may have a private address. Only the environment counts, never a project's files."""
    listed = os.environ.get("SENDLOCK_PRIVATE_HOSTS", "").replace(",", " ").lower().split()
    forges = (named_host(name) for name in ("GH_HOST", "GITHUB_SERVER_URL", "GITLAB_HOST", "CI_SERVER_URL"))
    return {*listed, *filter(None, forges)}


def is_internal(address: str) -> bool:
    parsed = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(parsed, ipaddress.IPv6Address):
        translated = parsed in ipaddress.ip_network("64:ff9b::/96")
        parsed = (
            parsed.ipv4_mapped
            or parsed.sixtofour
            or (ipaddress.IPv4Address(parsed.packed[-4:]) if translated else parsed)
        )
    return not parsed.is_global or parsed.is_multicast


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def public_addresses(host: str, port: int) -> list[str]:
    """Resolve once and check every answer. Connecting to these very addresses defeats DNS rebinding."""
    answers = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    addresses = list(dict.fromkeys(str(answer[4][0]) for answer in answers))
    if internal := next(filter(is_internal, addresses), None):
        hint = f"if you trust this server, set SENDLOCK_PRIVATE_HOSTS={host}"
        raise error("private-address", f"{host} has the private address {internal}", hint=hint)
    return addresses
