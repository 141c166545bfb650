"""Reading and changing tags in the console's own rendered pages.

Patterns are enough for that: users' text is escaped, so every `<` and `"` is one that a template wrote.
"""

import re
from html import unescape

from markupsafe import escape

FORM = re.compile(r"(<form\b[^>]*>)(.*?)</form>", re.DOTALL)

_ATTRIBUTE = re.compile(r"""\s([\w-]+)(?:=(?:"([^"]*)"|'([^']*)'))?""")


def attributes(tag: str) -> dict[str, str]:
    return {name: unescape(double or single) for name, double, single in _ATTRIBUTE.findall(tag)}


def changed(tag: str, changes: dict[str, str | None]) -> str:
    """The opening tag with these attributes set, or removed by None."""
    kept = _ATTRIBUTE.sub(lambda found: "" if found[1] in changes else found[0], tag).removesuffix(">")
    added = "".join(f' {name}="{escape(value)}"' for name, value in changes.items() if value is not None)
    return f"{kept}{added}>"


def target(form_tag: str, own_path: str) -> tuple[str, str]:
    """The method and the address by which a form is sent. A script sends one that has `data-post`."""
    found = attributes(form_tag)
    if "data-post" in found:
        return "POST", found["data-post"]
    return found.get("method", "get").upper(), found.get("action") or own_path
