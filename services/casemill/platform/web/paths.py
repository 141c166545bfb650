"""Paths that several layers of the server treat alike."""

MONITORING = ("/healthz", "/readyz", "/metrics")
