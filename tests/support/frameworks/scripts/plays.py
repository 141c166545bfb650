"""What the user asks and the model replies in each scenario, and which folder has which scenarios."""

from typing import NamedTuple

SESSION, USER, TENANT = "session-7", "u-42", "acme"
TRIAGE_PROMPT = "You are the front desk of Fernhill Outfitters. Answer briefly."
BILLING_PROMPT = "You handle refunds for Fernhill Outfitters. Say when the money arrives."
BRIEF = "Refund order F-2002 in full."


class Use(NamedTuple):
    """A call of the offered tool that matches `pattern`. Without an order, it passes work to billing."""

    pattern: str
    order: str | None = None
    fails: bool = False


WHERE, SHIPPED = "Where is order A-1001?", "Order A-1001 has shipped and arrives Friday."
REFUND, REFUNDED = "Please refund order F-2002.", "I have refunded order F-2002. Expect the money in 5 days."
LOOK_UP, PAY_BACK = Use("get_order", "A-1001"), Use("issue_refund", "F-2002")
BROKEN = Use("get_order", "E-5000", fails=True)

# A play is a list of turns: a question, then the replies. None is a refusal with status 400.
PLAYS = {
    "tool": [(WHERE, LOOK_UP, SHIPPED)],
    "toolerr": [("Where is order E-5000?", BROKEN, "Sorry, the order system is unavailable right now.")],
    "err": [("Can you ship a canoe?", None)],
    "handoff": [(REFUND, Use("transfer_to_|handoff"), PAY_BACK, REFUNDED)],
    "subagent": [(REFUND, Use(".*billing|delegate_work"), PAY_BACK, REFUNDED, "Your refund is on its way.")],
    "relay": [(REFUND, "The customer wants F-2002 refunded.", PAY_BACK, REFUNDED)],
    "followup": [
        (WHERE, LOOK_UP, SHIPPED),
        ("Then refund F-2002.", "Please ask our refunds desk about that."),
    ],
}

# Folder: application and scenarios. A scenario's first word is its play, and the others are its options.
FOLDERS = {
    "langgraph-openinference": (
        "langgraph",
        "toolerr subagent tool-responses tool-stream-app tool-layers-app",
    ),
    "langgraph-langsmith": ("langgraph", "toolerr subagent tool-responses tool-stream-app"),
    "langgraph-langfuse": ("langgraph", "toolerr subagent tool-responses tool-stream-app"),
    "agents-chat": ("agents", "toolerr subagent tool-stream-app tool-layers tool-litellm tool-litellm-spans"),
    "agents-responses": ("agents", "handoff followup toolerr-stream"),
    "litellm": ("litellm", "toolerr-app tool-stream-spans-app tool-responses-spans-app toolerr-v2-app"),
    "anthropic-openinference": ("anthropic", "tool-stream-app"),
    "anthropic-openllmetry": ("anthropic", "toolerr-app tool-stream-app"),
    "llamaindex": ("llamaindex", "toolerr subagent handoff tool-responses tool-stream-app"),
    "strands": ("strands", "toolerr subagent tool-app"),
    "strands-latest": ("strands", "toolerr subagent tool-responses-app"),
    "adk-content": ("adk", "toolerr subagent handoff tool-stream-app tool-litellm-spans"),
    "adk-logs": ("adk", "tool"),
    "agent-framework": ("agent_framework", "tool toolerr err subagent relay tool-responses-stream"),
    "crewai": ("crewai", "tool toolerr err subagent relay toolerr-events"),
}
