"""Which route an address leads to, and whether a caller may go there."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from re import Pattern
from typing import Any
from urllib.parse import unquote

from fastapi import FastAPI
from fastapi.routing import APIRoute, iter_route_contexts

from casemill.platform.web.auth import Allow, Caller, guard_of, is_tenant_aware


@dataclass(frozen=True)
class Destination:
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
    def __init__(self, api: FastAPI) -> None:
        self._api = api

    @cached_property
    def all(self) -> list[Destination]:
        """Read on first use, when every router has been included."""
        return [
            Destination(
                route.path_regex, route.methods or set(), original.endpoint, guard_of(route.dependant)
            )
            for route in iter_route_contexts(self._api.routes)
            if isinstance(original := route.original_route, APIRoute)
        ]

    def find(self, method: str, path: str) -> Destination | None:
        return next((each for each in self.all if method in each.methods and each.pattern.match(path)), None)

    def open_to(self, caller: Caller | None, method: str, address: str) -> bool:
        """An address that leads nowhere counts as open, so that a broken link shows and is fixed."""
        found = self.find(method, unquote(address.partition("#")[0].partition("?")[0]))
        return found is None or found.admits(caller)
