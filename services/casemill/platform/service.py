"""How a service presents itself to the application."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter
from prometheus_client.registry import Collector

from casemill.platform.db.table import Row
from casemill.platform.hooks import Answer
from casemill.platform.stage import Context, Stage

NavGroup = Literal["Monitor", "Review", "Release", "Admin"]


@dataclass(frozen=True)
class NavItem:
    """A page in the menu. It is shown to those whom its route admits."""

    title: str
    path: str
    group: NavGroup
    under: str = ""
    """The menu's entry of which it is a tab, if that has another name."""
    last: bool = False
    """It follows the items of all services."""
    selects: bool = False
    """It shows a selection of requests, which it shares with such tabs beside it."""

    @property
    def entry(self) -> str:
        return self.under or self.title


@dataclass(frozen=True)
class Service:
    package: str
    """The console serves its `templates/` and `static/` folders under the service's name."""
    tables: Sequence[type[Row]] = ()
    """Those that it alone writes."""
    stages: Sequence[type[Stage]] = ()
    routers: Sequence[APIRouter] = ()
    nav: Sequence[NavItem] = ()
    listeners: Sequence[Callable[[Context], AbstractContextManager[object]]] = ()
    """Held open while a server runs this service, such as a second port."""
    collectors: Sequence[Callable[[Context], Collector]] = ()
    """Metrics that are worked out at a scrape, by the process that serves its routes."""
    answers: Sequence[Answer] = ()
    """To the hooks of earlier services."""

    @property
    def name(self) -> str:
        return self.package.rpartition(".")[2]
