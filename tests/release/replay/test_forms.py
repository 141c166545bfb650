"""What the console's forms stand for, where a recording has several agents."""

from types import SimpleNamespace

import pytest

from casemill.lib.errors import BadInput
from casemill.platform.engines import engine_id
from casemill.platform.settings.settings import Settings
from casemill.release.replay import overrides
from casemill.release.replay.forms import RunForm, TryForm
from casemill_contracts.chat import Conversation, Message
from casemill_contracts.engine import Engine
from tests.support.replay import asks, says

PLAIN, AZURE = "http://127.0.0.1:1/v1", "http://127.0.0.1:1/openai/deployments/small?api-version=1"


def sent(form, base_url=PLAIN, **fields):
    settings = Settings(replay={"engines": [{"base_url": base_url, "model": "small"}]})
    chosen = engine_id(settings.replay.engines[0])
    return form(opened="1", engine=chosen, **fields), SimpleNamespace(settings=settings)


def opened_by(agent):
    return Conversation(messages=[Message(role="system", content="Old"), asks("Hi"), says("Hi")], agent=agent)


def test_a_tried_prompt_stays_with_its_agent_whoever_opens_the_other_cases():
    form, context = sent(TryForm, version=1, prompt=["New"])
    named, unnamed = (form.wanted(context, opened_by(agent)).candidate for agent in ("billing", ""))
    assert (named.system_prompt, named.overrides()) == (None, {"agents.billing.system_prompt": "New"})
    assert (unnamed.system_prompt, unnamed.overrides()) == ("New", {})

    manifest = SimpleNamespace(mode="trajectory", engine={"candidate": unnamed}.get)
    cases = [SimpleNamespace(conversation=opened_by(agent)) for agent in ("triage", "billing")]
    assert overrides.warnings(manifest, cases[:1]) == []
    assert "`billing`, `triage`" in overrides.warnings(manifest, cases)[0]


def test_a_run_changes_several_agents():
    rows = {
        "agent": ["triage", "billing", ""],
        "agent_prompt": ["New", "", ""],
        "agent_model": ["", "big", ""],
    }
    form, context = sent(RunForm, set="main", **rows)
    changes = {"agents.triage.system_prompt": "New", "agents.billing.model": "big"}
    assert form.wanted(context).candidate.overrides() == changes


def test_an_azure_deployment_is_never_reported_as_another_model():
    form, context = sent(RunForm, AZURE, set="main", model="big")
    with pytest.raises(BadInput, match="one Azure deployment"):
        form.wanted(context)
    with pytest.raises(ValueError, match="one Azure deployment"):
        Engine(base_url=AZURE, model="small", agents={"billing": {"model": "big"}})
