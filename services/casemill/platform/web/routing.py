"""Which route an address leads to, and whether a caller may go there."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from re import Pattern
from typing import Any
from urllib.parse import unquote

from fastapi import APIRouter
from fastapi.routing import APIRoute

from casemill.platform.web.auth import Allow, Caller, guard_of, is_tenant_aware


@dataclass(frozen=True)
class Destination:
    path: str
    """As it is declared, without any id."""
    pattern: Pattern[str]
    methods: set[str]
    endpoint: Callable[..., Any]
    guard: Allow | None

    def admits(self, caller: Caller | None) -> bool:
        if self.guard is None or caller is None:
            return self.guard is None
        return caller.may(*self.guard.roles) and (
            is_tenant_aware(self.endpoint) or not caller.context.tenants
        )


class Routes:
    """The services' routes, as declared: FastAPI builds its own copy of one only when that is called."""

    def __init__(self, routers: Sequence[APIRouter]) -> None:
        self._routers = routers

    @cached_property
    def all(self) -> list[Destination]:
        return [
            Destination(
                route.path,
                route.path_regex,
                route.methods or set(),
                route.endpoint,
                guard_of(route.dependant),
            )
            for router in self._routers
            for route in router.routes
            if isinstance(route, APIRoute)
        ]

    def find(self, method: str, path: str) -> Destination | None:
        return next((each for each in self.all if method in each.methods and each.pattern.match(path)), None)

    def open_to(self, caller: Caller | None, method: str, address: str) -> bool:
        """An address that leads nowhere counts as open, so that a broken link shows and is fixed."""
        found = self.find(method, unquote(address.partition("#")[0].partition("?")[0]))
        return found is None or found.admits(caller)
