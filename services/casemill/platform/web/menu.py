"""The menu that one caller sees: groups of entries, and as tabs the pages of the entry that is open."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import get_args

from casemill.platform.service import NavGroup, NavItem, Service


@dataclass(frozen=True)
class Menu:
    groups: dict[str, dict[str, list[NavItem]]]
    """By group and entry, the pages that the caller may open."""
    current: NavItem | None

    @property
    def tabs(self) -> list[NavItem]:
        return self.groups[self.current.group][self.current.entry] if self.current else []

    @property
    def home(self) -> str | None:
        return next((pages[0].path for group in self.groups.values() for pages in group.values()), None)


def menu_of(services: Sequence[Service], path: str, is_open: Callable[[str], bool]) -> Menu:
    items = [item for service in services for item in service.nav if is_open(item.path)]
    groups: dict[str, dict[str, list[NavItem]]] = {}
    for item in sorted(items, key=lambda item: (get_args(NavGroup).index(item.group), item.last)):
        groups.setdefault(item.group, {}).setdefault(item.entry, []).append(item)
    above = [item for item in items if path == item.path or path.startswith(f"{item.path}/")]
    return Menu(groups, max(above, key=lambda item: len(item.path), default=None))
