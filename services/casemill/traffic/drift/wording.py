"""An alert's facts in plain text, the same in the console, the CLI and messages."""

from casemill.traffic.drift.signals import SIGNALS
from casemill_contracts.api.drift import AlertEvidence, Rise

_RISES = {
    "error": "Error {}",
    "failed_tool": "Failed calls of {}",
    "malformed_tool": "Malformed calls of {}",
    "tool": "Calls of {}",
}


def place_text(slices: tuple[str, ...]) -> str:
    return " and ".join(slices) or "all traffic"


def scope_text(signal: str | None, slices: tuple[str, ...]) -> str:
    """What a mute covers."""
    title = SIGNALS[signal].title if signal else "Every signal"
    return f"{title} in {place_text(slices)}" if slices else f"{title}, everywhere"


def affected_text(alert: AlertEvidence) -> str:
    """Such as "412 of 830 requests, 96 sessions, 71 users". Empty if they cannot be counted."""
    if not (affected := alert.affected):
        return ""
    sessions = _counted(affected.sessions, "session", affected.without_session)
    users = _counted(affected.users, "user", affected.without_user)
    return f"{affected.requests:,} of {affected.among:,} requests, {sessions}, {users}"


def _counted(count: int | None, noun: str, left_out: int) -> str:
    if count is None:
        return f"{noun}s unknown (no {noun} ids)"
    return f"{'at least ' * bool(left_out)}{count:,} {noun}{'s' * (count != 1)}"


def rise_name(rise: Rise) -> str:
    return _RISES[rise.kind].format(rise.name) if rise.name else "Other kinds of error"


def rise_text(rise: Rise) -> str:
    """Such as "Error RateLimitError: 0.5% to 48% of requests"."""
    share = SIGNALS["error"].figure
    return f"{rise_name(rise)}: {share(rise.before)} to {share(rise.after)} of requests"
