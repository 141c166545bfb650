"""A long list, a page at a time. The macro `pager` in parts.html draws its links."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from fastapi import Request

from casemill.lib.errors import BadInput
from casemill.platform.web.addresses import asked, here

T = TypeVar("T")

PAGE_ROWS = 50


class Page(list[T]):
    first: int
    """The number of its first row in the whole list, from 1."""
    total: int | None
    previous: str | None
    next: str | None


def page_number(request: Request, name: str = "page") -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,5}", given := asked(request).get(name, "1")):
        raise BadInput("A page's number is a whole number from 1 to 999,999.")
    return int(given)


def paged(
    request: Request,
    rows: Sequence[T] | Callable[[int, int], Iterable[T]],
    name: str = "page",
    *,
    size: int = PAGE_ROWS,
    total: int | None = None,
) -> Page[T]:
    """The page that the address asks for, of a list or of what `rows(limit, offset)` reads.

    Each further list on one page needs a `name` of its own, which ends in `_page`.
    """
    number = page_number(request, name)
    offset = (number - 1) * size
    found = list(rows(size + 1, offset) if callable(rows) else rows[offset : offset + size + 1])
    page = Page(found[:size])
    page.first, page.total = offset + 1, total if callable(rows) else len(rows)
    page.previous = here(request, **{name: number - 1 if number > 2 else None}) if number > 1 else None
    page.next = here(request, **{name: number + 1}) if max(len(found), (total or 0) - offset) > size else None
    return page
