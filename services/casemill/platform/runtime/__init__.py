"""Runs steps: the runner, the two transports, and telemetry."""
