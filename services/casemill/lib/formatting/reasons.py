"""Why an attempt did not pass, in words. Results store a short code."""

_WORDS = {
    "agent_crashed": "the agent crashed",
    "agreement": "differs from production",
    "bad_reply": "the engine's reply was unreadable",
    "broken_check": "a check is broken",
    "context_too_long": "the prompt is too long for the model",
    "diverged": "called a tool that has no recorded result",
    "empty_reply": "the reply was empty",
    "judge_failed": "the judge gave no valid reply",
    "judge_unsure": "the judge could not tell",
    "no_input": "the case has no input",
    "no_key": "the engine's key is not set",
    "no_retrieval": "no retrieval was recorded",
    "no_sandbox": "the agent's sandbox could not start",
    "not_found": "the engine's address or model was not found",
    "nothing_to_check": "the case has no checks",
    "outcome": "ended in the wrong way",
    "personal_data": "gave out personal data",
    "redirected": "the engine's address redirects",
    "rejected": "the engine refused the request",
    "run_ended": "the run ended first",
    "unauthorized": "the engine refused the key",
    "unexercised": "ended too early for a check",
    "ungraded_rubric": "needs a judge or a person to grade it",
    "unreachable": "the engine could not be reached",
    "unredactable": "the reply could not be redacted",
}
_CHECKS = (
    "tool_call",
    "tool_order",
    "tool_count",
    "phrase",
    "regex",
    "schema",
    "refusal",
    "rubric",
    "python",
)


def reason_words(reason: str) -> str:
    spaced = reason.replace("_", " ")
    return f"failed a {spaced} check" if reason in _CHECKS else _WORDS.get(reason, spaced)
