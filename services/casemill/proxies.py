"""Which of our calls may go through the proxy that the environment names."""

DIRECT_TO_LOOPBACK = {f"all://{host}": None for host in ("127.0.0.1", "localhost", "[::1]")}
"""An HTTP client's `mounts`. A proxy has another loopback than ours, and would see the call's token."""
