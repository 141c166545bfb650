"""Paths that several layers of the server treat alike."""

MONITORING = ("/healthz", "/readyz", "/metrics")
FOR_PROGRAMS = ("/v1/", *MONITORING)
"""Every other path is the console's."""
