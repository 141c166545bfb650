"""What the console's forms for a try and for a run send, and the requests that they stand for."""

from itertools import zip_longest
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from casemill.lib.errors import BadInput
from casemill.lib.ids import content_hash
from casemill.platform.engines import chosen_engine
from casemill.platform.stage import Context
from casemill.release.replay.overrides import recorded_prompts
from casemill_contracts.api.replay import NewRun, NewTry, ReplayMode
from casemill_contracts.chat import Conversation


def as_shown(prompt: str) -> str:
    """A browser sends every line end as CR LF, so a prompt that nobody touched comes back as this."""
    return prompt.replace("\r\n", "\n").replace("\r", "\n").strip()


Prompt = Annotated[str, AfterValidator(as_shown)]
Line = Annotated[str, AfterValidator(str.strip), Field(max_length=200)]
_UNLESS_BLANK = BeforeValidator(lambda given: given or None)


class _Form(BaseModel, extra="forbid"):
    opened: str = Field(max_length=100)
    """Random for each showing of the page."""
    engine: str
    model: Line = ""
    mode: Annotated[ReplayMode | None, _UNLESS_BLANK] = None
    judge: str = ""

    @property
    def key(self) -> str:
        """The same for a form that is sent twice, and another once it has been edited."""
        return content_hash(self)


class TryForm(_Form):
    version: int
    prompt: list[Prompt] = []
    """One for each of `editable_prompts`, here and below."""
    agent_model: list[Line] = []

    def wanted(self, context: Context, recording: Conversation) -> NewTry:
        typed, models = iter(self.prompt), iter(self.agent_model)
        changes = {
            agent: {
                "system_prompt": None if (prompt := next(typed, recorded)) == recorded else prompt,
                "model": next(models, "") or None,
            }
            for agent, recorded in editable_prompts(recording).items()
        }
        # Another agent may open other cases, so a prompt goes by its agent's name wherever it can.
        by_name = recording.agent and not chosen_engine(context, self.engine, self.model).agent
        first = None if by_name else changes.get(recording.agent, {}).pop("system_prompt", None)
        agents = {name: own for name, own in changes.items() if set(own.values()) != {None}}
        candidate = chosen_engine(context, self.engine, self.model, system_prompt=first, agents=agents)
        return NewTry(candidate=candidate, mode=self.mode, judge=self.judge or None, version=self.version)


def editable_prompts(recording: Conversation) -> dict[str, str]:
    """By agent. One without a name can be changed only if it opens the conversation."""
    prompts = recorded_prompts(recording, "step")
    return {agent: as_shown(prompt) for agent, prompt in prompts.items() if agent or agent == recording.agent}


class RunForm(_Form):
    set: str
    name: Line = ""
    system_prompt: Prompt = ""
    agent: list[Line] = []
    agent_prompt: list[Prompt] = []
    agent_model: list[Line] = []
    baseline: str = ""
    baseline_model: Line = ""
    policy: str = "default"
    limit: Annotated[int | None, _UNLESS_BLANK] = None
    max_tokens: Annotated[int | None, _UNLESS_BLANK] = None
    action: Literal["plan", "start"] = "plan"
    planned: str = ""
    """Stands for the plan that was shown."""

    @property
    def agents(self) -> list[tuple[str, str, str]]:
        """The name, prompt and model in each row that is not blank."""
        return list(filter(any, zip_longest(self.agent, self.agent_prompt, self.agent_model, fillvalue="")))

    def wanted(self, context: Context) -> NewRun:
        if not all(name and (prompt or model) for name, prompt, model in self.agents):
            raise BadInput("To change an agent, give both its name and its prompt or model.")
        agents = {
            name: {"system_prompt": prompt or None, "model": model or None}
            for name, prompt, model in self.agents
        }
        if len(agents) < len(self.agents):
            raise BadInput("Name each agent only once.")
        if self.baseline_model and not self.baseline:
            raise BadInput("Recorded answers have no model to choose. Pick an engine as the baseline.")
        candidate = chosen_engine(
            context,
            self.engine,
            self.model,
            name=self.name or None,
            system_prompt=self.system_prompt or None,
            agents=agents,
        )
        return NewRun(
            **self.model_dump(include={"set", "policy", "mode", "limit", "max_tokens"}),
            candidate=candidate,
            baseline=chosen_engine(context, self.baseline, self.baseline_model) if self.baseline else None,
            judge=self.judge or None,
        )
