"""Deterministic ids and hashes, so that doing the same work twice writes the same rows."""

import hashlib
import json
import re

from pydantic_core import to_jsonable_python

TRACE_DIGITS, SPAN_DIGITS = 32, 16

_UUID = re.compile("-?".join(f"([0-9a-f]{{{digits}}})" for digits in (8, 4, 4, 4, 12)))


def content_hash(value: object) -> str:
    """SHA-256 of a value's canonical JSON. Models and dates are welcome."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), default=to_jsonable_python)
    return hashlib.sha256(text.encode()).hexdigest()


def derive_id(prefix: str, *parts: object) -> str:
    return f"{prefix}_{content_hash(parts)[:20]}"


def sample_id(app: str, request_id: str) -> str:
    """The id that a request has as a sample, whether or not it is ever drawn."""
    return derive_id("smp", app, request_id)


def hex_id(given: str, digits: int) -> str:
    """How another tool's id is stored as a trace id or a span id, which have so many hexadecimal digits.

    An id that has them already keeps them, as does a UUID as a trace id. Any other is hashed and not cut,
    since time-ordered UUIDs of the same millisecond begin alike.
    """
    uuid = _UUID.fullmatch(given.lower())
    plain = "".join(uuid.groups()) if uuid else given
    if re.fullmatch(f"[0-9a-fA-F]{{{digits}}}", plain):
        return plain.lower()
    return hashlib.sha256(plain.encode(errors="surrogatepass")).hexdigest()[:digits]


def other_spellings(given: str) -> tuple[str, ...]:
    """How a request, trace or span that someone calls by this id may be stored, if not as given."""
    found = [hex_id(given, TRACE_DIGITS), hex_id(given, SPAN_DIGITS)]
    if given.startswith("0x"):  # as the console exporter of OpenTelemetry prints them
        found.append(given[2:].lower())
    if uuid := _UUID.fullmatch(given.lower()):
        dashed = "-".join(uuid.groups())
        found += [dashed, dashed.upper(), found[0].upper()]
    return tuple(each for each in dict.fromkeys(found) if each != given)
