"""A replay run's cases and results, as the gate reads them. Whatever is damaged, stale or gone counts as missing."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from casemill.lib.errors import Conflict
from casemill.lib.graders import retrieval
from casemill.lib.graders.verdict import VERSIONS
from casemill.lib.ids import content_hash
from casemill.platform.db.store import Store
from casemill.release.gate.evidence import Case
from casemill.release.gate.observed import attempt_of
from casemill.release.replay.public import (
    ResultRow,
    RunCase,
    RunRow,
    cases_of,
    find_run,
    is_critical,
    original_of,
    results_of,
    served_by,
    status_of,
)
from casemill.review.curation.public import read_cases, resolve_set
from casemill_contracts.api.replay import BEYOND_LIMIT, SIDES, SideName
from casemill_contracts.policy import Policy
from casemill_contracts.report import Report


class NotTaken(NamedTuple):
    """The cases of its set that a run left out."""

    cases: int
    critical: int


class ReplayedRun:
    """A run as the store holds it now, or `only` some of its cases."""

    def __init__(self, store: Store, run_id: str, only: Sequence[str] | None = None) -> None:
        self.store = store
        self.row = find_run(store, run_id)
        if self.row.case_id:  # a report would keep its prompt beyond the case's erasure
            raise Conflict("Trying a prompt on one case gives no report. Replay a set for a verdict.")
        run_id = self.row.run_id
        self.manifest = self.row.manifest
        # The status is read first, so that a run seen as ended has all its results.
        self.status = status_of(store, run_id)
        self.cases = {case.case_id: case for case in cases_of(store, run_id, only)}
        hashes = {case_id: case.case_hash for case_id, case in self.cases.items()}
        stored = [result for result in results_of(store, run_id, only) if result.case_id in hashes]
        self.results = {
            (result.case_id, result.config, result.attempt): result
            for result in stored
            if result.intact(self.row.manifest_hash, hashes[result.case_id])
        }
        self.damaged = len(stored) - len(self.results)
        self.erased = self.manifest.cases - len(self.cases)

    def results_at(self, case: RunCase, side: SideName) -> list[ResultRow | None]:
        """One for each attempt that the side owes. Recorded answers exist only once."""
        owed = case.attempts if side == "candidate" or self.manifest.baseline else 1
        return [self.results.get((case.case_id, side, attempt)) for attempt in range(1, owed + 1)]

    @cached_property
    def lacking(self) -> int:
        """Results that are damaged or absent."""
        return sum(self.results_at(case, side).count(None) for case in self.cases.values() for side in SIDES)

    @cached_property
    def results_hash(self) -> str:
        hashes = sorted(result.result_hash for result in self.results.values())
        return content_hash([content_hash(self.manifest), self.erased, self.damaged, hashes])

    @property
    def comparison(self) -> str:
        """A regrade is no new look."""
        sides = [self.manifest.baseline, self.manifest.candidate]
        return "" if self.manifest.regrade_of else content_hash([sides, self.served])

    def stands_for(self, report: Report) -> bool:
        """Whether the report was made from these results, but for cases that were erased since."""
        if (report.source.execution, report.source.run_state) != (self.status.execution, self.status.state):
            return False
        sound = self.row.intact and self.status.ended and not self.lacking
        return report.results_hash == self.results_hash or (self.erased > 0 and sound)

    @property
    def has_older_graders(self) -> bool:
        return self.manifest.graders != VERSIONS

    @cached_property
    def original(self) -> RunRow:
        return original_of(self.store, self.row)

    @cached_property
    def not_taken(self) -> NotTaken:
        source = self.manifest.source
        if not (source.limit and source.snapshot_id) or BEYOND_LIMIT in source.left_out:
            return NotTaken(source.not_taken, 0)
        # Format 1 neither counted what a limit left out, nor kept the critical cases.
        members = resolve_set(self.store, self.row.frozen_set).members
        others = read_cases(self.store, [member for member in members if member.case_id not in self.cases])
        critical = sum(is_critical(case) for _, case in others)
        return NotTaken(max(0, len(members) - self.manifest.cases), critical)

    @property
    def erased_cases(self) -> list[Case]:
        return [Case(f"-{i}", (), ()) for i in range(self.erased)]

    def case(self, case: RunCase, policy: Policy) -> Case:
        baseline, candidate = (
            tuple(
                attempt_of(case, each, self.manifest.engine(side), counted_as_failed(policy, side))
                for each in self.results_at(case, side)
            )
            for side in SIDES
        )
        return Case(
            case.case_id,
            baseline,
            candidate,
            group=case.group_id,
            slices=case.slices,
            high_risk=case.high_risk,
            critical=case.critical,
            weight=case.weight,
            sample_id=case.sample_id,
            tenant=case.tenant,
            rag=retrieval.applies(case.expectation),
            change=case.synthetic.label if case.synthetic else "",
            parent_id=case.parent_id,
        )

    @cached_property
    def served(self) -> dict[str, tuple[str | None, ...]]:
        served = served_by(self.store, self.row.run_id)
        return {
            name: tuple(getattr(served.get(side), field, None) or None for side in SIDES)
            for name, field in (("reported model", "model"), ("template and program hash", "fingerprint"))
        }

    @property
    def resume_advice(self) -> str:
        then = ", and then it can be regraded" if self.manifest.regrade_of else ""
        return f"`casemill runs resume {self.original.run_id}` asks for those again{then}."


def counted_as_failed(policy: Policy, side: SideName) -> Sequence[str]:
    return policy.count_as_failed if side == "candidate" else ()
