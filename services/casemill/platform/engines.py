"""Who may call which engine."""

from typing import Any, TypeVar

from casemill.lib.engines.slots import Slots
from casemill.lib.errors import BadInput, Conflict, Forbidden
from casemill.lib.ids import derive_id
from casemill.platform.stage import Context
from casemill.platform.web.auth import Caller
from casemill_contracts.api.access import Role
from casemill_contracts.api.replay import OfferedEngine
from casemill_contracts.engine import ONE_DEPLOYMENT, Access, AllowedEngine, Engine

E = TypeVar("E", bound=Engine)


def permitted(caller: Caller, engine: E) -> E:
    """The engine as it may be used. What its file leaves open comes from the configured one."""
    configured, is_admin = caller.context.settings.replay.engines, caller.role is Role.ADMIN
    given = {name: getattr(engine, name) for name in Access.model_fields.keys() & engine.model_fields_set}
    for access in configured:
        same_key = given.get("api_key_env", access.api_key_env) == access.api_key_env
        if (engine.base_url, engine.agent) == (access.base_url, access.agent) and same_key:
            chosen = {name: getattr(access, name) for name in Access.model_fields} | given
            if not is_admin:
                chosen["concurrency"] = min(chosen["concurrency"], access.concurrency)
                rates = filter(None, (engine.requests_per_minute, access.requests_per_minute))
                chosen["requests_per_minute"] = min(rates, default=None)
            return engine.model_copy(update=chosen)
    if not is_admin:
        raise Forbidden(
            "No entry of replay.engines has this base_url, api_key_env and agent. "
            "Ask an administrator to add one to the settings."
        )
    return engine


def engine_id(allowed: AllowedEngine) -> str:
    return derive_id("eng", allowed)


def chosen_engine(context: Context, chosen: str, model: str, **changes: Any) -> Engine:
    """The one that a form names. Whoever asks, an admin too, gets only what the settings allow."""
    allowed = next((each for each in context.settings.replay.engines if engine_id(each) == chosen), None)
    if allowed is None:
        raise Conflict("The settings no longer allow that engine. Choose another.")
    if not (model := model or allowed.model or ""):
        raise BadInput("The settings give this engine no model, so type the name of one.")
    if allowed.is_deployment and allowed.model not in (None, model):
        raise BadInput(f"Leave the model blank: {ONE_DEPLOYMENT}.")
    prices = ("input_price", "output_price") if model == allowed.model else ()
    fields = {name: getattr(allowed, name) for name in (*Access.model_fields, *prices)}
    return Engine.model_validate(fields | {"model": model} | changes)


def offered(context: Context) -> list[OfferedEngine]:
    def title(each: AllowedEngine) -> str:
        return f"{' '.join(each.agent.command)} on {each.base_url}" if each.agent else each.base_url

    return [
        OfferedEngine(
            engine_id=engine_id(each), name=each.name or title(each), base_url=each.base_url, model=each.model
        )
        for each in context.settings.replay.engines
    ]


def slots_at(context: Context, engine: Access) -> Slots:
    """The turns at an engine's address, for everything in this process that calls it."""
    return context.shared(_by_address).setdefault(engine.base_url, Slots())


def _by_address(context: Context) -> dict[str, Slots]:
    return {}
