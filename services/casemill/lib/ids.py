"""Deterministic ids and hashes, so that doing the same work twice writes the same rows."""

import hashlib
import json

from pydantic_core import to_jsonable_python


def content_hash(value: object) -> str:
    """SHA-256 of a value's canonical JSON. Models and dates are welcome."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), default=to_jsonable_python)
    return hashlib.sha256(text.encode()).hexdigest()


def derive_id(prefix: str, *parts: object) -> str:
    return f"{prefix}_{content_hash(parts)[:20]}"


def sample_id(app: str, request_id: str) -> str:
    """The id that a request has as a sample, whether or not it is ever drawn."""
    return derive_id("smp", app, request_id)
