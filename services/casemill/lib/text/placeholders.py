"""How a placeholder looks: `<TYPE_1a2b3c4d>`, where the digits are a keyed hash of the removed value."""

import re

PLACEHOLDER = re.compile(r"<(?P<type>[A-Z][A-Z0-9_]{0,39})_(?P<hash>[0-9a-f]{8})>")


def to_types(text: str) -> str:
    """Reduce each placeholder to `<TYPE>`, so that texts about different people compare as equal."""
    return PLACEHOLDER.sub(r"<\g<type>>", text)
