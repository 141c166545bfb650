import sys

from crewai import LLM, Agent, Crew, Task
from crewai.events import crewai_event_bus
from crewai.tools import tool
from openinference.instrumentation import using_attributes
from openinference.instrumentation.crewai import CrewAIInstrumentor
from openinference.instrumentation.openai import OpenAIInstrumentor

from . import shop

folder, scenario, question = sys.argv[1:]
provider = shop.traced()
CrewAIInstrumentor().instrument(tracer_provider=provider, use_event_listener="events" in scenario)
if "events" not in scenario:  # the listener writes spans for model calls itself
    OpenAIInstrumentor().instrument(tracer_provider=provider)


def agent(role, **options):
    return Agent(
        role=role.name,
        goal="Help the customer.",
        backstory=role.prompt,
        llm=LLM(model=f"openai/{role.model}"),
        tools=[tool(each) for each in role.tools],
        max_retry_limit=0,
        **options,
    )


triage = agent(shop.TRIAGE, allow_delegation=scenario == "subagent")
billing = agent(shop.BILLING)
tasks = [Task(description="{question}", expected_output="A short reply.", agent=triage)]
if scenario == "relay":
    tasks.append(Task(description="Settle the request.", expected_output="A short reply.", agent=billing))
crew = Crew(agents=[triage, billing] if scenario in ("subagent", "relay") else [triage], tasks=tasks)
with shop.setting(scenario), using_attributes(session_id=shop.SESSION, user_id=shop.USER):
    crew.kickoff({"question": question})
crewai_event_bus.flush()
