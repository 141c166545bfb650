"""The ways in which an attempt ends without an outcome."""

from casemill_contracts.results import Status


class Fault(Exception):
    def __init__(
        self, status: Status, reason: str, detail: str = "", *, fatal: bool = False, pause: float = 0
    ) -> None:
        super().__init__(reason)
        self.status, self.reason = status, reason
        self.detail = detail
        """Another program's words, not yet redacted."""
        self.fatal = fatal
        """Whether every other attempt would meet it too."""
        self.pause = pause
        """For how many seconds the engine asks to be left alone."""


class Halted(Fault):
    """The run is ending, so no more calls may start."""

    def __init__(self) -> None:
        super().__init__("skipped", "run_ended")


JUDGE = "judge_"
"""Begins the reason of a fault that a judge's engine had."""

_ADVICE = {
    "unreachable": "cannot be reached. Check that it is running, and its base_url",
    "unauthorized": "refused the key. Check the variable that api_key_env names",
    "no_key": "has no key: the variable that api_key_env names is not set where Casemill runs",
    "not_found": "does not know the address or the model. Check base_url and model",
    "redirected": "redirects, and Casemill follows no redirect. Give its final address as base_url",
    "no_quota": "has no quota or credit left, which waiting does not change. Check the provider's billing",
    "rate_limited": "keeps limiting the rate. Lower concurrency or requests_per_minute",
    "timeout": "does not answer in time. Check its load and resume, or raise timeout_seconds and start again",
    "engine_error": "keeps failing. Its log should say why",
    "bad_reply": "does not answer as OpenAI's chat API does. Check base_url",
    "no_sandbox": "cannot run, because bubblewrap is missing or may not create namespaces here",
    "no_sandbox_for_checks": "cannot be graded: python checks need bubblewrap, which does not work here",
    "engine_changed": "is no longer the model, chat template or program that began the run. Start a new run",
    "internal_error": "hit a bug in Casemill. The log says where",
}


def advice(who: str, reason: str) -> str:
    """What to tell the user about a reason that can fail a run or a job."""
    return f"The {'judge' if reason.startswith(JUDGE) else who} {_ADVICE[reason.removeprefix(JUDGE)]}."
