"""Which kinds of error an alert may name.

Ingest takes any single word in an error's place for its kind, and that can be a name or a piece of what a user wrote.
An alert goes out to chat tools and outlives erasure.
"""

import re

from casemill.lib.key import PSEUDONYM
from casemill.traffic.topics.public import MIN_PEOPLE

_STATUS = re.compile(r"[1-5]\d\d")
_CLASS = re.compile(r"[A-Z][A-Za-z]*(?:Error|Exception|Timeout)")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_LONGEST = 64
_UNKNOWN = "error"
"""The kind that ingest gives to an error that is only a message."""
_VOCABULARY = """
    abort aborted access api argument arguments auth authentication backend bad blocked breaker busy call canceled
    cancelled capacity circuit client closed code conflict connect connection content context crash database db
    deadline denied dependency dns down econnrefused econnreset empty error etimedout exceeded exception exhausted
    expired failed failure filter forbidden format found gateway grpc http input insufficient internal invalid json
    key large length limit limited long malformed many max memory missing model network not of oom out output
    overload overloaded parse payload permission policy precondition provider quota rate read refused rejected
    request requests reset resource response retries retry safety schema server service ssl status stream throttled
    throttling time timed timeout tls token tokens too tool unauthenticated unauthorized unavailable unknown
    unreachable unsupported upstream validation
"""
_WORDS = frozenset(_VOCABULARY.split())


def may_be_named(kind: str, sessions: int, users: int) -> bool:
    """It is plainly a code, or too many people had it for it to be about one of them."""
    if len(kind) > _LONGEST or PSEUDONYM.fullmatch(kind) or not re.fullmatch(r"\w+", kind, re.ASCII):
        return False
    if kind == _UNKNOWN:
        return False
    known = [part.lower() in _WORDS or bool(_STATUS.fullmatch(part)) for part in _PART.findall(kind)]
    if known and all(known):
        return True
    if sessions >= MIN_PEOPLE and (users >= MIN_PEOPLE or (not users and any(known))):
        return True
    return bool(_CLASS.fullmatch(kind))
