"""An alert's facts in plain text, the same in the console, the CLI and messages."""

from datetime import UTC, datetime

from casemill.lib.key import PSEUDONYM
from casemill.traffic.drift.signals import SIGNALS
from casemill_contracts.api.drift import Alert, AlertEvidence, Mute, Rise

_RISES = {
    "error": "Error {}",
    "failed_tool": "Failed calls of {}",
    "malformed_tool": "Malformed calls of {}",
    "tool": "Calls of {}",
}


def place_text(slices: tuple[str, ...]) -> str:
    return " and ".join(slices) or "all traffic"


def hashed_text(alert: AlertEvidence) -> str:
    """Empty unless its tenant is shown as a hash."""
    if not any(PSEUDONYM.fullmatch(each.removeprefix("tenant=")) for each in alert.slices):
        return ""
    return (
        "This tenant's name could be a person's, so it is stored as a hash. "
        "List companies under privacy.organisations to see their names."
    )


def scope_text(signal: str | None, slices: tuple[str, ...]) -> str:
    """What a mute covers."""
    title = SIGNALS[signal].title if signal else "Every signal"
    return f"{title} in {place_text(slices)}" if slices else f"{title}, everywhere"


def unseen_text(mute: Mute) -> str:
    return f"No request had matched {' or '.join(mute.unseen)} when this was muted. Check the spelling."


def moment(at: datetime, after: datetime | None = None) -> str:
    """Without its date, if that is the date of a time which was just given."""
    at = at.astimezone(UTC)
    return (
        f"{at:%H:%M} UTC"
        if after and after.astimezone(UTC).date() == at.date()
        else f"{at:%Y-%m-%d %H:%M} UTC"
    )


def beginning_text(alert: Alert) -> str:
    """Such as: Began 2026-03-01 03:10 UTC, paged 03:12 UTC."""
    verb = "paged" if alert.severity == "page" else "warned"
    verb = verb if alert.origin == "live" else f"would have {verb}"
    raised = f", {verb} {moment(alert.raised_at, alert.began_at)}" if alert.raised_at else ""
    # Otherwise the present signal would seem to have moved, and paged, at those times.
    changes = [each.window_end for each in alert.history if each.state == "headline" and each.window_end]
    changed = f" Its headline changed at {moment(changes[-1], alert.began_at)}." if changes else ""
    return f"Began {moment(alert.began_at)}{raised}.{changed}"


def progress_text(alert: Alert) -> str:
    last_seen = alert.last_seen_at or alert.judged_until
    seen = moment(last_seen, alert.began_at)
    if not alert.is_open:
        step = alert.step_to(alert.state)
        return f"Ended; last seen {seen}." if step.window_end else f"Closed by {step.by}; last seen {seen}."
    if alert.origin == "import":
        return f"Still going on at the end of the imported file; last seen {seen}."
    return (
        f"Still going on at {seen}."
        if alert.goes_on
        else f"Last seen {seen}, but not yet confirmed to be over."
    )


def affected_text(alert: AlertEvidence) -> str:
    """Such as "412 of 830 requests, 96 sessions, 71 users". Empty if they cannot be counted."""
    if not (affected := alert.affected):
        return ""
    sessions = _counted(affected.sessions, "session", affected.without_session)
    users = _counted(affected.users, "user", affected.without_user)
    people = (
        "no session or user ids" if affected.sessions is affected.users is None else f"{sessions}, {users}"
    )
    return f"{affected.requests:,} of {affected.among:,} requests, {people}"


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
