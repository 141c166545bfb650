"""Runs side by side, as they stand now. Only a choice is stored."""

import re
from collections.abc import Iterator
from functools import cached_property
from string import ascii_uppercase

from casemill.lib.errors import BadInput
from casemill.lib.formatting.counts import counted
from casemill.lib.ids import content_hash, derive_id
from casemill.platform.web.auth import Caller
from casemill.release.gate import tables as reports
from casemill.release.gate.candidates import ranking
from casemill.release.gate.candidates.fairness import check_fair
from casemill.release.gate.candidates.tables import ChoiceRow, choices_in, judged_runs
from casemill.release.gate.evidence import score
from casemill.release.gate.issuing import report_on_run
from casemill.release.gate.other_failures import configuration_of
from casemill.release.gate.replayed import ReplayedRun
from casemill.release.gate.run_evidence import evidence_of
from casemill.release.gate.soundness import soundness_of
from casemill.release.gate.tables import ReportRow
from casemill.release.replay.public import find_run, is_blind
from casemill.traffic.redaction.public import typed_reason
from casemill_contracts.api.candidates import (
    CandidateChoice,
    CandidateComparison,
    ComparedCandidate,
    Contenders,
    GridCell,
    GridRow,
)

_OUR_IDS = re.compile(r"\b(run|rpt)_\w+")


def shown_choice(caller: Caller, row: ChoiceRow) -> CandidateChoice:
    fields = {name: getattr(row, name) for name in CandidateChoice.model_fields}
    return CandidateChoice(**fields | {"reason": typed_reason(caller, row.reason)})


class Lineup:
    def __init__(self, caller: Caller, wanted: Contenders) -> None:
        self._caller, context = caller, caller.context
        run_ids = [find_run(context.store, each).run_id for each in wanted.run_ids]
        if len(set(run_ids)) < len(run_ids):
            raise BadInput("A run is given twice. Give each candidate's run once.")
        runs = [ReplayedRun(context.store, run_id) for run_id in run_ids]
        check_fair(runs)
        self.comparison_id = derive_id("cmp", sorted(run_ids))
        runs.sort(key=lambda run: context.key.digest("candidate", self.comparison_id + run.row.run_id))
        self.runs = dict(zip(ascii_uppercase, runs, strict=False))
        self.manifest = min(runs, key=lambda run: run.row.created_at).manifest
        self.choices = choices_in(context.store, self.comparison_id)
        self.blind = not self.choices and (wanted.blind or any(is_blind(context, run.row) for run in runs))
        self._evidence = {label: evidence_of(run, self.manifest.policy) for label, run in self.runs.items()}

    @cached_property
    def _reports(self) -> dict[str, ReportRow]:
        """A run that has only just ended may have none stored yet, and looking stores nothing."""
        found, context = {}, self._caller.context
        for label, run in self.runs.items():
            report_id, unsaved = report_on_run(context, run, None, self._caller.name)
            made = (row for row in unsaved.marks if isinstance(row, ReportRow))
            found[label] = next(made, None) or reports.find_report(context.store, report_id)
        return found

    def identity(self, label: str) -> dict[str, str]:
        run, report_id = self.runs[label], self._reports[label].report_id
        return {"run_id": run.row.run_id, "candidate": run.manifest.name("candidate"), "report_id": report_id}

    @cached_property
    def candidates(self) -> list[ComparedCandidate]:
        return ranking.ranked([self._candidate(label) for label in self.runs])

    def _candidate(self, label: str) -> ComparedCandidate:
        row = self._reports[label]
        unsound = [
            mark.detail for mark in soundness_of(self._caller.context.store, row).marks if mark.unsound
        ]
        found = ranking.compared(label, row.report, self._evidence[label], len(self.runs), unsound)
        if not self.blind:
            return found.model_copy(update=self.identity(label))
        hidden = {
            name: [_OUR_IDS.sub(r"\1_…", words) for words in getattr(found, name)]
            for name in ("vetoes", "doubts")
        }
        return found.model_copy(update=hidden)

    @property
    def revision(self) -> str:
        standing = [(each.label, each.verdict, each.sound) for each in self.candidates]
        results = [run.results_hash for run in self.runs.values()]
        return content_hash([self.comparison_id, len(self.choices), standing, results])[:20]

    def shown(self) -> CandidateComparison:
        manifest = self.manifest
        first = next(label for label, run in self.runs.items() if run.manifest is manifest)
        baseline = self._reports[first].report.baseline
        return CandidateComparison(
            comparison_id=self.comparison_id,
            revision=self.revision,
            set=manifest.source.title,
            snapshot_id=manifest.source.snapshot_id,
            cases=manifest.cases,
            policy_hash=manifest.policy_hash,
            alpha=ranking.shared(manifest.policy, len(self.runs)).alpha_per_look,
            blind=self.blind,
            candidates=self.candidates,
            baseline=manifest.name("baseline") if baseline and not self.blind else None,
            baseline_cost_per_correct=baseline.cost_per_correct if baseline else None,
            notes=list(self._notes()),
            choices=[shown_choice(self._caller, row) for row in self.choices],
        )

    def _notes(self) -> Iterator[str]:
        if not ranking.by_cost(self.candidates):
            yield "A passing candidate has no known cost, so they are ranked by pass rate. Give engines prices."
        if (snapshot_id := self.manifest.source.snapshot_id) and self.manifest.policy.margin is not None:
            tried = {
                configuration_of(run.manifest.candidate)
                for run in judged_runs(self._caller.context.store, snapshot_id)
                if run.manifest.policy_hash == self.manifest.policy_hash
            }
            if others := tried - {configuration_of(run.manifest.candidate) for run in self.runs.values()}:
                yield (
                    f"Left out: {counted(len(others), 'other candidate')} tried on this snapshot. "
                    "Each one tried raises the chance of a false pass, and only those here are allowed for."
                )

    def grid(self) -> list[GridRow]:
        """Critical failures first, then the cases on which candidates differ, then those that all miss."""
        rows: dict[str, GridRow] = {}
        for label, evidence in self._evidence.items():
            for case in (case for case in evidence.cases if case.candidate):
                row = rows.setdefault(
                    case.case_id, GridRow(case_id=case.case_id, slices=case.slices, cells={})
                )
                row.cells[label] = GridCell(
                    passed=score(case, self.manifest.policy, compared=False).candidate,
                    statuses=tuple(attempt.status for attempt in case.candidate),
                    critical=any(attempt.critical for attempt in case.candidate),
                )

        def place(row: GridRow) -> tuple[object, ...]:
            cells = row.cells.values()
            critical, passes = any(cell.critical for cell in cells), sum(cell.passed or 0 for cell in cells)
            return not critical, not row.differs, passes, row.case_id

        return sorted(rows.values(), key=place)
