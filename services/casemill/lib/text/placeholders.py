"""How a placeholder looks: `<TYPE_1a2b3c4d>`, where the digits are a keyed hash of the removed value."""

import re

PLACEHOLDER = re.compile(r"<(?P<type>[A-Z][A-Z0-9_]{0,39})_(?P<hash>[0-9a-f]{8})>")
_ACRONYMS = ("IP", "ID", "US", "SSN", "IBAN")
_EXAMPLES = {
    "EMAIL_ADDRESS": "someone@example.com",
    "PHONE_NUMBER": "202-555-0100",
    "CREDIT_CARD": "0000 0000 0000 0000",
    "US_SSN": "000-00-0000",
    "IP_ADDRESS": "192.0.2.1",
}


def to_types(text: str) -> str:
    """Reduce each placeholder to `<TYPE>`, so that texts about different people compare as equal."""
    return PLACEHOLDER.sub(r"<\g<type>>", text)


def kind_in_words(type_: str) -> str:
    """`IP_ADDRESS` as `IP address`."""
    return " ".join(word if word in _ACRONYMS else word.lower() for word in type_.split("_"))


def with_examples(text: str) -> str:
    """Put a made-up value of the usual form in the place of each placeholder whose type has one."""
    return PLACEHOLDER.sub(lambda found: _EXAMPLES.get(found["type"], found[0]), text)


def without_types(text: str) -> str:
    """Reduce each placeholder to its hash, since one value can be given another type in another place."""
    return PLACEHOLDER.sub(r"<\g<hash>>", text)
