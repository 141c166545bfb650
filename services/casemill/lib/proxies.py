"""Calls to loopback bypass the environment's proxy, which has another loopback and would see their secrets."""

import os
from urllib.parse import urlsplit
from urllib.request import getproxies_environment, proxy_bypass

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")

DIRECT_TO_LOOPBACK = {f"all://{host}": None for host in _LOOPBACK}
"""An httpx client's `mounts`."""


def on_loopback(url: str) -> bool:
    return urlsplit(url).hostname in {host.strip("[]") for host in _LOOPBACK}


def exempt_loopback() -> None:
    """For a library that takes its proxy from the environment alone, as Apprise does."""
    proxies, hosts = getproxies_environment(), (host.strip("[]") for host in _LOOPBACK)
    if proxies and (proxied := [host for host in hosts if not proxy_bypass(host)]):
        os.environ["no_proxy"] = ",".join(filter(None, (proxies.get("no"), *proxied)))
