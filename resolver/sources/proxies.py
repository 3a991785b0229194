"""Which proxy, if any, the user's settings give a host."""

import ipaddress
import urllib.request
from contextlib import suppress


class Proxies:
    def __init__(self) -> None:
        settings = urllib.request.getproxies()
        proxy = settings.get("https") or settings.get("all")
        self._proxy = f"http://{proxy}" if proxy and "://" not in proxy else proxy
        self._exempt = settings.get("no", "").lower().replace(",", " ").split()

    def for_host(self, host: str, port: int) -> str | None:
        if not self._proxy or any(_covers(entry, host, port) for entry in self._exempt):
            return None
        # Windows and macOS keep their exceptions outside the environment.
        return None if not self._exempt and urllib.request.proxy_bypass(host) else self._proxy


def _covers(entry: str, host: str, port: int) -> bool:
    """An entry of NO_PROXY is `*`, a domain, an address, a network or a URL, and may have a port."""
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    name = entry.removeprefix("https://").removeprefix("all://").rstrip("/").removesuffix(f":{port}").strip("[]")
    return name == "*" or f".{host}".endswith("." + name.lstrip("*."))
