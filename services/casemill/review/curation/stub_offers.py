"""The stub that the console offers for a call that had no result."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from casemill.lib.graders.calls import arguments_of, is_write, recorded_results
from casemill.lib.text.placeholders import to_types
from casemill.platform.web.auth import Caller
from casemill.review.curation.check_form import Fields, stub_fields
from casemill.review.curation.previews import sealed_ids
from casemill.review.curation.tables import cases
from casemill.review.curation.tables.cases import CaseRow
from casemill.traffic.redaction.public import open_reads
from casemill_contracts.chat import Conversation, FunctionCall
from casemill_contracts.stubs import Stub

_LOOKED_AT = 5


class StubOffer(NamedTuple):
    case_id: str
    case_version: int
    """The latest, which the stub would be added to."""
    fields: Fields
    template_from: str
    """Where the result was recorded, in words; empty if nowhere."""
    is_write: bool
    stubs: tuple[Stub, ...]
    """Those that the latest version has."""


def stub_offer(caller: Caller, case_id: str, call: FunctionCall) -> StubOffer | None:
    """None unless there is a case to add it to."""
    case = cases.latest(caller.context.store, [case_id]).get(case_id)
    if case is None or not call.name:
        return None
    text, where = next(_recorded(caller, case, call.name), ("", ""))
    result: Any = text
    arguments = arguments_of(call) or {}
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), dict):
            # A result often repeats its call's arguments, which must then be this call's.
            result = {key: arguments.get(key, recorded) for key, recorded in value.items()}
    stub = Stub.model_construct(name=call.name, arguments=arguments, result=result)
    stubs = (*case.stubs, *case.shared_stubs)
    return StubOffer(case_id, case.case_version, stub_fields(stub), where, is_write(call.name), stubs)


def _recorded(caller: Caller, case: CaseRow, tool: str) -> Iterator[tuple[str, str]]:
    """Results of the tool, from the case's own tenant. Another's placeholders must not tie it to this case."""
    yield from ((text, "this case") for text in _results(case.conversation, tool))
    store = caller.context.store
    sealed = sealed_ids(store)
    wanted = {"tenant": case.tenant, "tool": tool}
    sql = f"""
        SELECT case_id FROM cases WHERE tenant = {{tenant:String}} AND position(conversation, {{called:String}})
        GROUP BY case_id ORDER BY max(created_at) DESC LIMIT {10 * _LOOKED_AT}
    """
    called = f'"name":{json.dumps(tool, ensure_ascii=False)},"arguments":'
    ids = {row["case_id"] for row in store.query(sql, tenant=case.tenant, called=called)} - sealed
    for other in cases.latest(store, ids).values():
        if other.tenant == case.tenant and other.sample_id not in sealed:
            for text in _results(other.conversation, tool):
                caller.audit("case.read", [other.case_id])
                yield to_types(text), "another case"
    sql = f"""
        SELECT trace_key, sample_id FROM requests
        WHERE tenant = {{tenant:String}} AND has(tools, {{tool:String}}) AND NOT has(failed_tools, {{tool:String}})
        ORDER BY toStartOfHour(started_at) DESC LIMIT {_LOOKED_AT}
    """
    for row in store.query(sql, **wanted):
        if row["sample_id"] not in sealed:
            reads = open_reads(caller, [row["trace_key"]]).get(row["trace_key"], ())
            yield from (
                (to_types(text), "another request") for call, text in reads if call.name == tool and text
            )


def _results(conversation: Conversation, tool: str) -> list[str]:
    return [text for _, call, text in recorded_results(conversation) if call.name == tool and text]
