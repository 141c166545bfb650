"""An engine file: what replay sends its cases to."""

import re
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    ConfigDict,
    Discriminator,
    Field,
    JsonValue,
    Tag,
    ValidationInfo,
    model_validator,
)

from casemill_contracts.base import FROM_SERVER, Contract
from casemill_contracts.chat import IF_ANY
from casemill_contracts.docstrings import describe_fields

OWN_PARAMETERS = frozenset({"model", "messages", "tools", "functions", "stream", "stream_options", "n"})
"""Replay sets these itself."""
HOSTED_PARAMETERS = frozenset(
    {"web_search_options", "search_parameters", "enable_search", "mcp_servers", "plugins", "data_sources"}
)
"""These switch on tools that the engine itself would run."""
ONE_DEPLOYMENT = (
    "this address is one Azure deployment, which answers whatever model is named; "
    "for another model, use the resource's /openai/v1 address"
)

_NUMBERS: dict[str, type] = dict.fromkeys(
    ("temperature", "top_p", "frequency_penalty", "presence_penalty"), float
)
_NUMBERS |= dict.fromkeys(("max_tokens", "max_completion_tokens", "seed", "top_k"), int)


def _base_url(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("give an http or https address, such as http://127.0.0.1:8080/v1")
    if "@" in parts.netloc or parts.fragment or not re.fullmatch(r"(api-version=[\w.-]{1,40})?", parts.query):
        raise ValueError(
            "leave out passwords, and any query but Azure's api-version; name the key's variable in api_key_env"
        )
    path = parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
    return f"{parts.scheme}://{parts.netloc.lower()}{path}{parts.query and f'?{parts.query}'}"


def _parameters(given: dict[str, Any]) -> dict[str, Any]:
    if refused := sorted(given.keys() & (OWN_PARAMETERS | HOSTED_PARAMETERS)):
        raise ValueError(f"{', '.join(refused)} may not be set")
    # An engine may ignore a number that comes as text, as YAML's 1e-2 does.
    quoted = (key for key, value in given.items() if key in _NUMBERS and isinstance(value, str))
    return given | {key: _NUMBERS[key](given[key]) for key in quoted}


Price = Annotated[float | None, Field(ge=0)]


class _Typed(Contract):
    # People type these, and a misspelt key must not drop an override unnoticed.
    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, json_schema_extra=describe_fields
    )


class Agent(_Typed):
    """The user's own program, which replay runs in a sandbox."""

    command: tuple[str, ...] = Field(min_length=1)
    """The program and its arguments. No shell reads them."""
    directory: str = Field(pattern="^/")
    """Its working folder, which it sees read-only."""
    mounts: tuple[Annotated[str, Field(pattern="^/")], ...] = ()
    """Other paths that it may read, such as a virtual environment."""
    env: dict[str, str] = {}
    """Variables for it. They are stored with the run, so put no secret here."""
    memory_mb: int = Field(2048, ge=32)
    """The most memory for each of its processes."""


class Access(_Typed):
    """The part of an engine file that only an administrator chooses."""

    base_url: Annotated[str, AfterValidator(_base_url)]
    """The root of an OpenAI-compatible API."""
    api_key_env: str | None = Field(None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    """The variable that holds the key, in the environment of the replay worker."""
    agent: Agent | None = None
    """A program that answers in the engine's place, and may call the engine."""
    concurrency: int = Field(4, ge=1, le=512)
    """The most calls in flight at this address."""
    requests_per_minute: float | None = Field(None, gt=0)
    """The highest rate of calls to this address."""

    @property
    def is_deployment(self) -> bool:
        """Such an address of Azure's serves one model, and ignores the one that a request names."""
        return "/openai/deployments/" in self.base_url


class AllowedEngine(Access):
    """An entry of the settings. What it has beyond the access is for the console's forms."""

    name: str | None = Field(None, max_length=100)
    """What the console calls it; by default its address."""
    model: str | None = None
    """The model to ask for, unless another is typed."""
    input_price: Price = None
    """The cost of a million input tokens of that model."""
    output_price: Price = None
    """The cost of a million output tokens of that model."""


class AgentOverride(_Typed):
    """What a candidate changes for one of the agents in the recordings."""

    system_prompt: str | None = None
    model: str | None = Field(None, min_length=1)
    """Another model at the same address."""
    input_price: Price = None
    """That model's. The engine's own prices never stand in for it."""
    output_price: Price = None

    @model_validator(mode="after")
    def _refuse_no_change(self) -> Self:
        if self.model is None and (self.input_price, self.output_price) != (None, None):
            raise ValueError("an agent's prices go with its model")
        if self.model is None and self.system_prompt is None:
            raise ValueError("give the agent a system_prompt or a model")
        return self


class Engine(Access):
    model: str = Field(min_length=1)
    """The model to ask for."""
    name: str | None = Field(None, max_length=100)
    """What reports call this configuration; by default the model."""
    system_prompt: str | None = None
    """Replaces the recorded system prompt."""
    parameters: Annotated[dict[str, JsonValue], AfterValidator(_parameters)] = {}
    """Laid over the recorded parameters. A null removes one."""
    timeout_seconds: float = Field(600, gt=0, le=86_400)
    """The longest that one call, or one turn of an agent, may take."""
    input_price: Price = None
    """The cost of a million input tokens."""
    output_price: Price = None
    """The cost of a million output tokens."""
    agents: Annotated[dict[str, AgentOverride], IF_ANY] = {}
    """Changes for single agents of a multi-agent recording, by their recorded names."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any, info: ValidationInfo) -> Any:
        for key in given if isinstance(given, dict) and info.context != FROM_SERVER else ():
            if key == "api_key":
                raise ValueError("keys are never stored; export the key and name its variable in api_key_env")
            if key not in cls.model_fields:
                raise ValueError(
                    f"an engine has no key {str(key)[:60]!r}; its keys are {', '.join(cls.model_fields)}"
                )
        return given

    @model_validator(mode="after")
    def _refuse_both_kinds_of_agent(self) -> Self:
        if self.agent and self.agents:
            raise ValueError(
                "`agents` changes recorded agents, and your own `agent` takes the place of them all"
            )
        return self

    @model_validator(mode="after")
    def _refuse_a_model_that_would_not_answer(self) -> Self:
        if self.is_deployment and any(own.model not in (None, self.model) for own in self.agents.values()):
            raise ValueError(ONE_DEPLOYMENT)
        return self

    def for_agent(self, name: str) -> Self:
        """With the model that answers for this recorded agent, and its prices."""
        own = self.agents.get(name)
        if own is None or own.model is None:
            return self
        changes = own.model_dump(exclude={"system_prompt"}, exclude_none=own.model == self.model)
        return self.model_copy(update=changes)

    def overrides(self) -> dict[str, str]:
        """What is changed for single agents, under keys such as `agents.billing.model`."""
        return {
            f"agents.{name}.{key}": value
            for name, own in self.agents.items()
            for key, value in own.model_dump(include={"system_prompt", "model"}, exclude_none=True).items()
        }

    def cost(self, input_tokens: int, output_tokens: int) -> float | None:
        if self.input_price is None and self.output_price is None:
            return None
        return (input_tokens * (self.input_price or 0) + output_tokens * (self.output_price or 0)) / 1e6


class Function(_Typed):
    """The caller's own code as a candidate. It runs in the caller's process, which sends in what it does."""

    function: str = Field(min_length=1, max_length=100)
    """What reports call it."""
    version: str = Field("", max_length=100)
    """Tells one state of its code from another, as a commit does."""


def _kind(given: object) -> str:
    return (
        "function"
        if isinstance(given, Function) or (isinstance(given, dict) and "function" in given)
        else "engine"
    )


Candidate = Annotated[
    Annotated[Engine, Tag("engine")] | Annotated[Function, Tag("function")], Discriminator(_kind)
]
