"""The opaque keys under which a trace and its fragments are stored."""

from casemill.lib.key import Key
from casemill_contracts.raw import Fragment


def trace_key(key: Key, trace: str) -> str:
    return key.digest("trace", trace)


def fragment_id(key: Key, raw: Fragment) -> str:
    return key.digest("fragment", raw.model_dump_json())
