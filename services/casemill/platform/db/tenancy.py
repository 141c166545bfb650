"""What a store that is limited to some tenants can see. ClickHouse applies it to every table of every query."""

from collections.abc import Iterable, Sequence

from casemill.platform.db.table import Row


def table_filters(tables: Iterable[type[Row]], tenants: Sequence[str]) -> str:
    """A value for `additional_table_filters`."""
    # A setting takes no parameters. Spelt as numbers, a name needs no quoting at any level.
    names = ", ".join(f"char({', '.join(map(str, tenant.encode()))})" for tenant in tenants)
    filters = (f"'{row.table.name}': '{_filter(row).format(own=f'tenant IN ({names})')}'" for row in tables)
    return "{" + ", ".join(filters) + "}"


def _filter(row: type[Row]) -> str:
    return row.table.tenant_filter or ("{own}" if "tenant" in row.model_fields else "0")
