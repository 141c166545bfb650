"""Calling OpenAI-compatible engines, for replay and for judges."""
