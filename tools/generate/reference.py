"""The reference pages, from the docstrings of settings, commands, routes, topics and tables."""

import inspect
import json
from datetime import timedelta
from unittest import mock

import typer
from pydantic import BaseModel, SecretStr
from pydantic_core import to_jsonable_python

from casemill.app import SERVICES, TABLES
from casemill.cli.main import app
from casemill.platform.db.table import JSON_COLUMN, columns
from casemill.platform.runtime.routes import health_routes, pipeline_routes
from casemill.platform.settings.settings import Settings
from casemill.platform.web.auth import guard_of, is_tenant_aware
from casemill_contracts.docstrings import description
from casemill_contracts.topics import TOPICS

NOTE = "<!-- Written by `make generate`. Edit the docstrings, not this page. -->"


def _prose(text):
    return " ".join((text or "").split())


def _table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(
        "| " + " | ".join(_prose(cell).replace("|", "\\|") for cell in line) + " |\n" for line in lines
    )


def _duration(value):
    seconds = int(value.total_seconds())
    size, unit = next(
        each for each in ((86400, "d"), (3600, "h"), (60, "m"), (1, "s")) if seconds % each[0] == 0
    )
    return f"{seconds // size}{unit}"


def _default(value):
    if value is None or isinstance(value, SecretStr) or value in ("", (), {}, []):
        return ""
    return f"`{_duration(value) if isinstance(value, timedelta) else json.dumps(to_jsonable_python(value))}`"


def _section(model, path=()):
    values = {
        name: field.get_default(call_default_factory=True) for name, field in model.model_fields.items()
    }
    nested = {name: type(value) for name, value in values.items() if isinstance(value, BaseModel)}
    rows = [
        [f"`{name}`", _default(values[name]), description(model, name)]
        for name in model.model_fields
        if name not in nested
    ]
    heading = f"## `[{'.'.join(path)}]`\n\n" if path else ""
    own = [heading + _table(["Setting", "Default", "Meaning"], rows)] if rows else []
    return "\n".join(own + [_section(inner, (*path, name)) for name, inner in nested.items()])


def settings():
    return (
        "Settings come from `./casemill.toml` (or the file that `CASEMILL_CONFIG` names). A variable overrides "
        "the file: `brokers` under `[kafka]` is `CASEMILL_KAFKA_BROKERS`, with lists and tables as JSON. "
        "Durations are written `90s`, `15m`, `1h` or `7d`.\n\n" + _section(Settings)
    )


def _commands(command, path):
    children = getattr(command, "commands", {})
    if not children or (command.invoke_without_command and path[1:]):
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        usage = [each.name.upper() + ("..." if each.nargs == -1 else "") for each in arguments]
        rows = [
            [f"`{each.name.upper() if each in arguments else each.opts[0]}`", each.help]
            for each in command.params
            if each.help and each.opts[0] != "--json"
        ]
        details = "\n" + _table(["Parameter", "Meaning"], rows) if rows else ""
        yield f"## `{' '.join([*path, *usage])}`\n\n{_prose(command.help)}\n{details}"
    for name, child in children.items():
        yield from _commands(child, [*path, name])


def cli():
    return (
        "`--json` prints every row as JSON Lines on standard output; progress goes to standard error. "
        "Exit codes: 0 done, 2 bad usage or input, 5 Casemill or its store failed; "
        "`gate` adds 1 FAIL, 3 INCONCLUSIVE and 4 INCOMPLETE.\n\n"
        + "\n".join(_commands(typer.main.get_command(app), ["casemill"]))
    )


def all_routes():
    """Every route of the API and the console, each with its guard or None."""
    unused = mock.Mock()
    routers = [router for service in SERVICES for router in service.routers]
    for router in (
        *routers,
        health_routes(unused, unused, ()),
        pipeline_routes(unused, unused),
    ):
        for route in router.routes:
            yield route, guard_of(route.dependant)


def api():
    rows = [
        [
            f"`{method} {route.path}`",
            ", ".join(guard.roles) or "admin" if guard else "no token",
            "yes" if is_tenant_aware(route.endpoint) else "",
            route.description.partition("\n\n")[0],
        ]
        for route, guard in all_routes()
        if route.include_in_schema
        for method in sorted(route.methods)
    ]
    return (
        "Send a token as `Authorization: Bearer`; an admin may call everything. Lists come as JSON Lines, and "
        'errors as `{"error": "..."}`. A 503 carries `Retry-After`, and the call is safe to repeat. '
        "`GET /v1/openapi.json` describes the parameters and bodies; an unknown one is refused, and so is a body "
        "of over 256 MiB or 4 million values. "
        "A token that is [limited to tenants](access.md#tenants) may call only the routes so marked.\n\n"
        + _table(["Route", "Roles", "Tenants", "Does"], rows)
    )


def topics():
    rows = [
        [
            f"`{t.name}`",
            t.summary,
            ", ".join(t.producers),
            ", ".join(t.consumers) or "yours",
            _duration(t.retention),
        ]
        for t in TOPICS
    ]
    return (
        "Events are JSON with a `type` field, and a `traceparent` header. Only the first three topics hold text. "
        "[`contracts/schemas`](../../contracts/schemas) has their JSON Schema and AsyncAPI, and "
        "[`contracts/examples`](../../contracts/examples) a payload of each.\n\n"
        + _table(["Topic", "Holds", "Written by", "Read by", "Kept"], rows)
    )


def _kept(table):
    rules = [f"{', '.join(rule.columns) or 'rows'} {rule.days} days" for rule in table.retention]
    return "; ".join(rules) or "until removed"


def table_pages():
    sections = [
        f"## `{row.table.name}`\n\n{_prose(inspect.getdoc(row))}\n\n"
        f"Owner: {row.table.owner}. Kept: {_kept(row.table)}. "
        f"Erased by: {', '.join(row.table.erase_by) or 'nothing'}.\n\n"
        + "Columns: "
        + ", ".join(f"`{name}`{' (JSON)' * (type_ == JSON_COLUMN)}" for name, type_ in columns(row).items())
        + ".\n"
        for row in sorted(TABLES, key=lambda row: row.table.name)
    ]
    return (
        "Every table is a ReplacingMergeTree, and a redelivery writes the same row again: read with `FINAL` or "
        "`SETTINGS final = 1`. The [migrations](../../services/casemill/platform/db/migrations) have the types. "
        "Tables that hold text are internal, and may change in any release.\n\n" + "\n".join(sections)
    )


def reference_pages():
    pages = {"Settings": settings, "CLI": cli, "API": api, "Topics": topics, "Tables": table_pages}
    return {f"{title.lower()}.md": f"{NOTE}\n# {title}\n\n{write()}" for title, write in pages.items()}
