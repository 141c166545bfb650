"""A candidate's changes to single agents of a multi-agent recording."""

from collections import Counter
from collections.abc import Sequence

from casemill.lib.errors import BadInput
from casemill.platform.db.store import Store
from casemill.release.replay.recording import steps, system_prompt
from casemill.release.replay.tables.manifest import RunCase
from casemill_contracts.api.replay import SIDES, Manifest, ReplayMode
from casemill_contracts.chat import Conversation, Message
from casemill_contracts.engine import Engine

_MOST_NAMED = 20


def recorded_prompts(recording: Conversation, mode: ReplayMode) -> dict[str, str]:
    """The agents that this mode asks, in their order, each with the system prompt that it first had."""
    asked = [(recording.setup_at(at).agent, recording.prompt_at(at)) for at in steps(recording)]
    asked += [(each.agent, each.prompt) for each in recording.side_exchanges if mode == "step"]
    found: dict[str, str] = {}
    for agent, prompt in asked:
        found.setdefault(agent, system_prompt(prompt) or "")
    return found


def own_prompt(
    engine: Engine, agent: str, recording: Conversation, messages: Sequence[Message]
) -> str | None:
    """The prompt that the candidate gives this agent, unless the call is a chore with a prompt of its own.

    A guardrail or a summary is recorded under the name of the agent within which it ran.
    """
    if agent not in engine.agents:
        return None
    its = {
        system_prompt(recording.prompt_at(at))
        for at in steps(recording)
        if recording.setup_at(at).agent == agent
    }
    return engine.agents[agent].system_prompt if not its or system_prompt(messages) in its else None


def _cases_by_agent(cases: Sequence[RunCase], mode: ReplayMode) -> Counter[str]:
    return Counter(name for case in cases for name in recorded_prompts(case.conversation, mode) if name)


def _overridden(manifest: Manifest) -> list[str]:
    return sorted({name for engine in map(manifest.engine, SIDES) if engine for name in engine.agents})


def check_names(manifest: Manifest, cases: Sequence[RunCase]) -> None:
    """A change that no call would get must not be reported as tested."""
    names = _overridden(manifest)
    asked = _cases_by_agent(cases if names else (), manifest.mode)
    for name in names:
        if name in asked:
            continue
        if name in _cases_by_agent(cases, "step"):
            problem = (
                f"The agent `{name}` speaks only outside the main conversation, which only step mode replays."
            )
            raise BadInput(f"{problem} Give --mode step.", console=problem)
        raise _unknown(name, "cases", asked)


def check_names_in_traffic(store: Store, engine: Engine) -> None:
    """For a shadow, which has no cases yet."""
    sql = "SELECT agent, count() AS calls FROM steps WHERE agent != '' GROUP BY agent"
    known = Counter({row["agent"]: row["calls"] for row in store.query(sql)} if engine.agents else {})
    if names := engine.agents.keys() - known.keys():
        raise _unknown(min(names), "stored requests", known)


def _unknown(name: str, among: str, known: Counter[str]) -> BadInput:
    named = ", ".join(f"`{each}`" for each, _ in known.most_common(_MOST_NAMED))
    hint = f"Their agents are {named}." if named else "They name no agents."
    return BadInput(f"None of the {among} has an agent named `{name[:100]}`. {hint}")


def warnings(manifest: Manifest, cases: Sequence[RunCase]) -> list[str]:
    names = _overridden(manifest)
    asked = _cases_by_agent(cases if names else (), manifest.mode)
    found = [
        f"Only {asked[name]:,} of the {len(cases):,} cases have the agent `{name}`."
        for name in names
        if asked[name] < len(cases)
    ]
    for engine in filter(None, map(manifest.engine, SIDES)):
        own = {name for name, each in engine.agents.items() if each.system_prompt is not None}
        opening = sorted({case.conversation.agent for case in cases} - {"", *own})
        if engine.system_prompt is not None and not engine.agent and len(opening) > 1:
            named = ", ".join(f"`{each}`" for each in opening[:_MOST_NAMED])
            found.append(
                f"The system prompt replaces that of each agent that opens a case: {named}. "
                "If it is meant for one of them, give it as a change to that agent."
            )
    return found + [
        f"The model of the agent `{name}` has no prices, so the cost of its cases will be unknown."
        for engine in map(manifest.engine, SIDES)
        if engine and engine.cost(1, 1) is not None
        for name in engine.agents
        if engine.for_agent(name).cost(1, 1) is None
    ]
