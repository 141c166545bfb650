"""Finding requests to draw outside a frame."""

from collections.abc import Iterable
from datetime import timedelta

from casemill.platform.db.store import Store, chunks
from casemill.platform.db.table import UNSAMPLED_TEXT_DAYS
from casemill.platform.web.auth import Caller
from casemill.traffic.assembly.public import RequestRow, selected
from casemill_contracts.api.assembly import Selection

NO_TEXT = "unreplayable = 'no_content'"


def with_text(store: Store, trace_keys: Iterable[str]) -> set[str]:
    """Those of the requests whose text is still kept, as traffic or as a sample."""
    sql = """
        SELECT trace_key FROM conversations WHERE trace_key IN {keys:Array(String)}
        UNION ALL SELECT trace_key FROM samples WHERE trace_key IN {keys:Array(String)}
    """
    return {row["trace_key"] for keys in chunks(trace_keys) for row in store.query(sql, keys=keys)}


def undrawn(caller: Caller, selection: Selection, count: int) -> list[RequestRow]:
    """A random choice of the selected requests that have text and were never drawn for people."""
    context = caller.context
    requests, parameters = selected(caller, selection)
    sql = f"""
        SELECT * FROM ({requests}) WHERE arrived_at > {{arrived:DateTime64(6, 'UTC')}} AND NOT {NO_TEXT}
          AND trace_key NOT IN (SELECT trace_key FROM draws WHERE purpose NOT IN ('shadow', 'judge'))
        ORDER BY sipHash64({{seed:String}}, 'targeted', app, request_id) LIMIT {{count:UInt32}}
    """
    arrived, seed = context.now() - timedelta(days=UNSAMPLED_TEXT_DAYS), context.settings.sampling.seed
    return context.store.select(RequestRow, sql, **parameters, arrived=arrived, seed=seed, count=count)
