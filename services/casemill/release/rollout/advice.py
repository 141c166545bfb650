"""The verdict as something to act on: what the sessions show, and what else stands in a promotion's way."""

from collections.abc import Mapping

from casemill.lib.errors import Conflict, NotFound
from casemill.platform.stage import Context
from casemill.platform.web.auth import Caller
from casemill.release.rollout import showing
from casemill.release.rollout.canary import compare
from casemill.release.rollout.tables import Release
from casemill_contracts.api.rollout import CanaryAdvice, CanaryComparison


def with_objections(
    caller: Caller, releases: Mapping[str, Release], release: Release, share: float | None = None
) -> CanaryComparison:
    """A running canary is not promoted while its move to production would be refused for its report."""
    found = compare(caller.context.store, releases, release, caller.context.now(), share)
    running = release.last.state == "canary"
    if (
        running
        and found.verdict == "promote"
        and (held := showing.shown(caller, releases, release).open_objections)
    ):
        reason = f"Its sessions are within every margin, but {'; '.join(held)}."
        return found.model_copy(update={"verdict": "continue", "reason": reason})
    return found


def objections_to_promotion(context: Context, releases: Mapping[str, Release], release: Release) -> list[str]:
    """Waiting is no objection: with little traffic a canary may never reach a verdict."""
    if release.last.state != "canary":
        return []
    try:
        verdict = compare(context.store, releases, release, context.now()).verdict
    except (Conflict, NotFound):  # a damaged report, in whose place the move cites another
        return []
    return ["its canary's verdict is to roll back"] * (verdict == "roll_back")


def for_controller(
    caller: Caller, releases: Mapping[str, Release], release: Release, share: float | None
) -> CanaryAdvice:
    """Only a running canary is promoted: a manifest that still names the last release must not pass the next."""
    last = release.last
    if last.state == "canary":
        return CanaryAdvice(
            **with_objections(caller, releases, release, share).model_dump(include={"verdict", "reason"})
        )
    if last.state == "retired" and last.kind != "replaced":
        return CanaryAdvice(verdict="roll_back", reason=f"{release.name} has been rolled back or retired.")
    return CanaryAdvice(
        verdict="continue", reason=f"{release.name} is not a canary: its state is {last.state}."
    )
