import os
import sys

from . import shop

folder, scenario, question = sys.argv[1:]
if folder.endswith("latest"):
    os.environ["OTEL_SEMCONV_STABILITY_OPT_IN"] = "gen_ai_latest_experimental,gen_ai_tool_definitions"
shop.traced()


def agent(role):
    from strands import Agent, tool

    if "responses" in scenario:
        from strands.models.openai_responses import OpenAIResponsesModel as Model
    else:
        from strands.models.openai import OpenAIModel as Model

    @tool
    def ask_billing(request: str) -> str:
        """Ask the billing desk."""
        return str(agent(shop.BILLING)(request))

    more = [ask_billing] if scenario == "subagent" and role is shop.TRIAGE else []
    return Agent(
        Model(client_args=shop.openai_options(), model_id=role.model),
        name=role.name,
        system_prompt=role.prompt,
        tools=[*map(tool, role.tools), *more],
        trace_attributes=shop.IDS,
        callback_handler=None,
    )


with shop.setting(scenario):
    agent(shop.TRIAGE)(question)
