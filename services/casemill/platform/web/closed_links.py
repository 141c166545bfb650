"""Takes out of a page whatever its reader may not follow, as the routes themselves declare it.

So a template links freely, and no page can offer what answers 403.
"""

import re
from collections.abc import Callable

from casemill.platform.web.tags import FORM, attributes, changed, target

_LINK = re.compile(r"(<a\s[^>]*>)(.*?)</a>", re.DOTALL)
_BUTTON = re.compile(r"(<button\s[^>]*\bformaction=[^>]*>).*?</button>", re.DOTALL)


def only_what_is_open(html: str, own_path: str, is_open: Callable[[str, str], bool]) -> str:
    """A closed link keeps its words, unless it is a `button` or `optional`. A closed form goes."""

    def closed(method: str, address: str) -> bool:
        return address.startswith("/") and not is_open(method, address)

    def link(found: re.Match[str]) -> str:
        own = attributes(found[1])
        if not closed("GET", own.get("href", "")):
            return found[0]
        if {"button", "optional"} & set(own.get("class", "").split()):
            return ""
        return f"<span{changed(found[1], {'href': None})[2:]}{found[2]}</span>"

    def form(found: re.Match[str]) -> str:
        method, address = target(found[1], own_path)

        def button(each: re.Match[str]) -> str:
            own = attributes(each[1])
            return "" if closed(own.get("formmethod", method).upper(), own["formaction"]) else each[0]

        return "" if closed(method, address) else _BUTTON.sub(button, found[0])

    return _LINK.sub(link, FORM.sub(form, html))
