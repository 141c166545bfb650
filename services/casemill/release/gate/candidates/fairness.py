"""Runs can be compared only if nothing but their candidates differs."""

from collections.abc import Callable, Sequence

from casemill.lib.errors import BadInput, Conflict
from casemill.lib.ids import content_hash
from casemill.release.gate.other_failures import configuration_of
from casemill.release.gate.replayed import ReplayedRun
from casemill.release.replay.public import RunRow


def _baseline(run: ReplayedRun) -> object:
    engine = run.manifest.baseline
    return configuration_of(engine) if engine and run.manifest.policy.margin is not None else None


def set_of(run: RunRow) -> str:
    return run.frozen_set or run.manifest.source.kind


def _checks(run: ReplayedRun) -> object:
    return {
        case_id: content_hash([case.case_version, case.expectation, case.critical])
        for case_id, case in run.cases.items()
    }


_SHARED: dict[str, Callable[[ReplayedRun], object]] = {
    "took different cases of the set, as with different limits": lambda run: run.cases.keys(),
    "were graded by different checks": _checks,
    "were graded by different versions of the graders; regrade the older": lambda run: run.manifest.graders,
    "have different judges": lambda run: run.manifest.judge and run.manifest.judge.judge_id,
    "were replayed in different modes": lambda run: run.manifest.mode,
    "have different baselines": _baseline,
}


def check_fair(runs: Sequence[ReplayedRun]) -> None:
    first = runs[0]
    for run in runs:
        if not run.status.ended:
            raise Conflict(f"{run.row.run_id} has not ended. Wait for it, or cancel it.")
        if cause := _difference(first, run):
            raise BadInput(f"{first.row.run_id} and {run.row.run_id} cannot be compared: they {cause}.")


def _difference(first: ReplayedRun, other: ReplayedRun) -> str | None:
    if (ours_is := set_of(first.row)) != (theirs_is := set_of(other.row)):
        return f"are on different snapshots or sets, {ours_is} and {theirs_is}"
    ours, theirs = dict(first.manifest.policy), dict(other.manifest.policy)
    if keys := [key for key in ours if ours[key] != theirs[key]]:
        return f"have different policies, which differ in {', '.join(keys)}"
    return next((cause for cause, of in _SHARED.items() if of(first) != of(other)), None)
