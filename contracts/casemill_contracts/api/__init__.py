"""The HTTP API: what callers send and what they get back, in a module for each service."""
