"""Calls to loopback bypass the environment's proxy, which has another loopback and would see their secrets."""

from urllib.parse import urlsplit

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")

DIRECT_TO_LOOPBACK = {f"all://{host}": None for host in _LOOPBACK}
"""An httpx client's `mounts`."""


def on_loopback(url: str) -> bool:
    return urlsplit(url).hostname in {host.strip("[]") for host in _LOOPBACK}
