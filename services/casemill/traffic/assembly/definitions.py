"""What the words mean that drift, sampling, replay and the canary share.

The SQL is over `requests`, joined to its `feedback` map.
"""

from casemill_contracts.dimensions import FIELDS
from casemill_contracts.scores import FRICTION as FRICTION
from casemill_contracts.scores import SCORES as SCORES
from casemill_contracts.scores import THRESHOLD as THRESHOLD


def reported(feedback_type: str) -> str:
    return f"feedback['{feedback_type}'] >= {THRESHOLD}"


HANDOFF = reported("handoff")
SAFETY_BLOCK = f"safety_blocked OR {reported('safety_block')}"
TOOL_FAILURE = "notEmpty(failed_tools) OR notEmpty(malformed_tools)"
"""A call failed, or its arguments were malformed. Drift follows each half as a signal of its own."""

_RATING, _SUCCESS = (f"if(mapContains(feedback, '{name}'), feedback['{name}'], NULL)" for name in SCORES)
SCORE = f"least(ifNull({_RATING}, {_SUCCESS}), ifNull({_SUCCESS}, {_RATING}))"
"""The worst of a request's scores, or null without any."""

LOW_SCORE = f"{SCORE} < {THRESHOLD}"
ANY_FRICTION = " OR ".join(map(reported, FRICTION))
BAD_FEEDBACK = f"ifNull({LOW_SCORE}, 0) OR {reported('complaint')}"

USAGE = ("input_tokens", "output_tokens", "cost_usd")
"""What a request shares between its models, and between its agents."""

SESSION = "cityHash64(app, if(session_id = '', trace_key, session_id))"
"""The independent unit. A request without a session is one of its own. `requests` keeps it as `session_hash`."""

SLICES = "arrayConcat([{}], arrayMap(tool -> ('tool', tool), arrayDistinct(tools)))".format(
    ", ".join(f"('{name}', toString({name}))" for name in FIELDS)
)
"""The (dimension, value) pairs of a request, or of any row that copies its dimensions."""
