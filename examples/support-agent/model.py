"""The agents' model: a scripted stand-in, unless SHOP_MODEL names a real one."""

import atexit
import os
from contextlib import ExitStack
from functools import cache

from langchain_openai import ChatOpenAI

from casemill.demo.assistant import respond
from casemill.demo.engine import scripted_engine


@cache
def chat_model() -> ChatOpenAI:
    if name := os.environ.get("SHOP_MODEL"):
        return ChatOpenAI(model=name)  # with OPENAI_API_KEY, and OPENAI_BASE_URL if that is set
    running = ExitStack()
    atexit.register(running.close)
    server = running.enter_context(scripted_engine(lambda request: respond(request["messages"])))
    return ChatOpenAI(model="scripted", base_url=server.base_url, api_key="unused")
