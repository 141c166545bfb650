"""A replay run as evidence. Whatever is damaged, stale or gone counts as missing."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from casemill.lib.errors import Conflict
from casemill.lib.graders import retrieval
from casemill.lib.graders.passages import retrievals_of
from casemill.lib.graders.unfinished import leaves_unexercised
from casemill.lib.graders.verdict import JUDGE_FAILED, VERSIONS
from casemill.lib.ids import content_hash
from casemill.platform.db.store import Store
from casemill.release.gate import baselines
from casemill.release.gate.evidence import Case
from casemill.release.gate.formatting import count
from casemill.release.gate.graders import Graders
from casemill.release.gate.observed import attempt_of
from casemill.release.gate.verdict import Evidence
from casemill.release.replay.public import (
    FINAL,
    ResultRow,
    RunCase,
    RunRow,
    cases_of,
    find_run,
    is_critical,
    results_of,
    served_by,
    status_of,
)
from casemill.review.curation.public import read_cases, resolve_set, trust_in
from casemill_contracts.api.replay import BEYOND_LIMIT, SIDES, SideName
from casemill_contracts.policy import Policy
from casemill_contracts.report import Caveat, Configurations, Difference, Report, Rule, SetPart, Source

_BY_HASH = ("system_prompt", "agent")
_LONGEST_SETTING = 200
_MOST_INDEX_VERSIONS = 20


class Replayed:
    """A run as the store holds it now, or `only` some of its cases."""

    def __init__(self, store: Store, run_id: str, only: Sequence[str] | None = None) -> None:
        self._store = store
        self.run = find_run(store, run_id)
        if self.run.case_id:  # a report would keep its prompt beyond the case's erasure
            raise Conflict("A try of one case gets no report. Replay a set for a verdict.")
        run_id = self.run.run_id
        self.manifest = self.run.manifest
        # The status is read first, so that a run seen as ended has all its results.
        self.status = status_of(store, run_id)
        self.cases = {case.case_id: case for case in cases_of(store, run_id, only)}
        hashes = {case_id: case.case_hash for case_id, case in self.cases.items()}
        stored = [result for result in results_of(store, run_id, only) if result.case_id in hashes]
        self.results = {
            (result.case_id, result.config, result.attempt): result
            for result in stored
            if result.intact(self.run.manifest_hash, hashes[result.case_id])
        }
        self.damaged = len(stored) - len(self.results)
        self.erased = self.manifest.cases - len(self.cases)

    def results_at(self, case: RunCase, side: SideName) -> list[ResultRow | None]:
        """One for each attempt that the side owes. Recorded answers exist only once."""
        owed = case.attempts if self.manifest.engine(side) else 1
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
        sides = [self.manifest.engine(side) for side in SIDES]
        return "" if self.manifest.regrade_of else content_hash([sides, self._served])

    def stands_for(self, report: Report) -> bool:
        """Whether the report was made from these results, but for cases that were erased since."""
        if (report.source.execution, report.source.run_state) != (self.status.execution, self.status.state):
            return False
        sound = self.run.intact and self.status.ended and not self.lacking
        return report.results_hash == self.results_hash or (self.erased > 0 and sound)

    @property
    def has_older_graders(self) -> bool:
        return self.manifest.graders != VERSIONS

    @cached_property
    def _original(self) -> RunRow:
        """The run that called the engines."""
        run = self.run
        while run.manifest.regrade_of:
            run = find_run(self._store, run.manifest.regrade_of)
        return run

    @cached_property
    def _not_taken(self) -> tuple[int, int]:
        """How many cases of its set the run left out, and how many of those are critical."""
        source = self.manifest.source
        if not (source.limit and source.snapshot_id) or BEYOND_LIMIT in source.left_out:
            return source.not_taken, 0
        # Format 1 neither counted what a limit left out, nor kept the critical cases.
        members = resolve_set(
            self._store, source.snapshot_id + "".join(source.name.partition(":")[1:])
        ).members
        others = read_cases(self._store, [member for member in members if member.case_id not in self.cases])
        return max(0, len(members) - self.manifest.cases), sum(is_critical(case) for _, case in others)

    def evidence(self, policy: Policy) -> Evidence:
        original, taken, not_taken = self._original.manifest, self.manifest.cases, self._not_taken[0]
        graders = Graders(self.manifest.judge, policy, list(self.results.values()))
        return Evidence(
            cases=[*(self.case(case, policy) for case in self.cases.values()), *self.erased_cases],
            configurations=self._configurations(),
            results_hash=self.results_hash,
            source=Source(
                run_id=self.run.run_id,
                execution=self.status.execution,
                run_state=self.status.state,
                regrade_of=self.manifest.regrade_of,
                snapshot_id=self.manifest.source.snapshot_id,
                manifest_hash=self.run.manifest_hash,
                frozen_policy_hash=original.policy_hash,
            ),
            selection=SetPart(taken=taken, of=taken + not_taken) if not_taken else None,
            blind=original.policy.blind or self.manifest.policy.blind,
            rules=[self._integrity(policy), *graders.rules()],
            caveats=[
                *self._cleanliness(),
                *graders.caveats(),
                *self._method(),
                *self._ungraded(),
                *baselines.caveats(
                    self.manifest, self.cases, self.results.values() if policy.margin is not None else ()
                ),
            ],
            failed_fast=self.status.failed_fast,
        )

    @property
    def erased_cases(self) -> list[Case]:
        return [Case(f"-{i}", (), ()) for i in range(self.erased)]

    def case(self, case: RunCase, policy: Policy) -> Case:
        baseline, candidate = (
            tuple(
                attempt_of(case, each, self.manifest.engine(side), _as_failed(policy, side))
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

    def _index_versions(self, side: SideName) -> tuple[str, ...]:
        versions = {
            each.index_version
            for result in self.results.values()
            if result.config == side and result.output
            for each in retrievals_of(result.output, self.cases[result.case_id].conversation)
        }
        return tuple(sorted(versions - {""})[:_MOST_INDEX_VERSIONS])

    @cached_property
    def _served(self) -> dict[str, tuple[str | None, ...]]:
        served = served_by(self._store, self.run.run_id)
        return {
            name: tuple(getattr(served.get(side), field, None) or None for side in SIDES)
            for name, field in (("reported model", "model"), ("template and program hash", "fingerprint"))
        }

    def _configurations(self) -> Configurations:
        settings = self.manifest.differences() | {k: v for k, v in self._served.items() if v[0] != v[1]}
        old, new = map(self._index_versions, SIDES)
        if old != new:
            settings["index version"] = ", ".join(old) or "unknown", ", ".join(new) or "unknown"
        return Configurations(
            index_versions=new,
            baseline=self.manifest.name("baseline"),
            candidate=self.manifest.name("candidate"),
            differences=tuple(
                Difference(setting=name, baseline=_setting(name, old), candidate=_setting(name, new))
                for name, (old, new) in sorted(settings.items())
            ),
        )

    def _integrity(self, policy: Policy) -> Rule:
        run_id, state = self.run.run_id, self.status.state
        unanswered = self._unanswered(policy)
        if not self.run.intact or self.erased < 0:
            problem = "Its manifest was changed after it began. Replay again."
        elif self.damaged:
            problem = f"It has {count(self.damaged, 'damaged or stale result')}. Replay again."
        elif self.status.failed_fast:
            problem = (
                f"It was stopped once it could only fail. `casemill runs resume {run_id}` replays the rest."
            )
        elif state != "completed":
            problem = f"It did not complete; its state is {state}. `casemill runs show {run_id}` says why."
            problem += f" {unanswered}" if unanswered and self.status.resumable else ""
        elif self.erased:
            problem = f"It lost {count(self.erased, 'case')} to erasure, withdrawal or expiry. Replay again."
        elif self.lacking:
            problem = f"It lacks {count(self.lacking, 'result')}. Replay again."
        elif unanswered:
            problem = unanswered
        elif critical := self._not_taken[1]:
            problem = f"Its limit left out {count(critical, 'critical case')}. Replay again."
        elif unexercised := self._passed_unexercised():
            problem = (
                f"Older graders passed {count(unexercised, 'result')} with a check that was never exercised. "
                f"`casemill regrade {run_id}` grades them again."
            )
        else:
            return Rule(name="Run", state="pass", detail="It completed, and every result matches its hash.")
        return Rule(name="Run", state="incomplete", detail=problem)

    def _unanswered(self, policy: Policy) -> str:
        # If the policy counts the candidate's timeouts, the baseline's only lower coverage.
        accepted = ("timeout",) if "timeout" in policy.count_as_failed else ()
        statuses = Counter(
            result.status
            for (_, side, _), result in self.results.items()
            if result.status not in (*FINAL, *accepted, *_as_failed(policy, side))
        )
        if not statuses:
            return ""
        hung = f", with {count(statuses['timeout'], 'timeout')}" if statuses["timeout"] else ""
        return (
            f"An engine gave no answer for {count(statuses.total(), 'result')}{hung}. {self._resume_advice}"
        )

    @property
    def _resume_advice(self) -> str:
        then = ", and then it can be regraded" if self.manifest.regrade_of else ""
        return f"`casemill runs resume {self._original.run_id}` asks for those again{then}."

    def _passed_unexercised(self) -> int:
        passed = (
            (result.output, self.cases[result.case_id])
            for result in self.results.values()
            if self.has_older_graders and result.status == "passed" and result.output
        )
        return sum(leaves_unexercised(output, case.expectation, case.conversation) for output, case in passed)

    def _ungraded(self) -> Iterator[Caveat]:
        results = self.results.values()
        if again := sum(result.earlier_timeouts > 0 for result in results):
            detail = (
                f"After a timeout, {count(again, 'result')} had to be asked again, when the run was resumed."
            )
            yield Caveat(kind="method", level="moderate", detail=detail)
        if spoiled := sum(result.reason == JUDGE_FAILED for result in results):
            detail = f"The judge gave no valid reply on {count(spoiled, 'result')}. {self._resume_advice}"
            yield Caveat(kind="coverage", level="moderate", detail=detail)
        if unexercised := sum(result.reason == "unexercised" for result in results):
            detail = f"A check was never exercised in {count(unexercised, 'result')} that ended too early."
            yield Caveat(kind="coverage", level="moderate", detail=detail)

    def _cleanliness(self) -> Iterator[Caveat]:
        source = self.manifest.source
        if not source.snapshot_id:
            yield Caveat(kind="cleanliness", level="moderate", detail=_UNCHECKED)
            return
        standing = trust_in(self._store, source.snapshot_id)
        for reason in standing.not_comparable:
            yield Caveat(kind="cleanliness", level="weak", detail=not_comparable(reason))
        if not standing.training_checked:
            detail = "The cases were not checked against training data."
            yield Caveat(kind="cleanliness", level="moderate", detail=detail)
        if source.name.endswith(":holdout") and standing.holdout == "opened":
            detail = "The holdout was opened, and is an ordinary regression set."
            yield Caveat(kind="cleanliness", level="moderate", detail=detail)

    def _method(self) -> Iterator[Caveat]:
        manifest = self.manifest
        if manifest.checks_from:
            detail = f"The checks were taken from {manifest.checks_from} after the outputs were known."
            yield Caveat(kind="policy", level="moderate", detail=detail)
        if manifest.agreement_cases:
            detail = (
                f"On {count(manifest.agreement_cases, 'case')} this report measures agreement with "
                "production, which may itself be wrong."
            )
            yield Caveat(kind="calibration", level="moderate", detail=detail)
        if manifest.source.left_out:
            reasons = ", ".join(f"{n:,} {reason}" for reason, n in sorted(manifest.source.left_out.items()))
            yield Caveat(kind="coverage", level="moderate", detail=f"Left out before the run: {reasons}.")
        if where := manifest.source.where:
            detail = f"Only requests with {' and '.join(where)} were replayed. It says nothing of the others."
            yield Caveat(kind="coverage", level="moderate", detail=detail)
        if split := manifest.source.name.partition(":")[2]:
            yield Caveat(kind="coverage", level="strong", detail=f"The set is the snapshot's {split} split.")
        results = [result for result in self.results.values() if result.config == "candidate"]
        if any(result.approximate for result in results):
            seen = Counter(bool(result.output and result.output.divergence) for result in results)
            detail = (
                f"Results are approximate: the text is redacted, and recordings answered the tools "
                f"({manifest.mode} mode). The candidate had {count(seen[True], 'divergence')} and "
                f"{count(sum(result.attempted_writes for result in results), 'attempted write')}."
            )
            sources = Counter(each.source for r in results if r.output for each in r.output.supplied)
            if sources:
                stubbed = count(sources.total() - sources["session"], "call")
                detail += (
                    f" Stubs answered {stubbed}, and other requests of the session {sources['session']:,}."
                )
            yield Caveat(kind="method", level="strong", detail=detail)


_UNCHECKED = "The cases come straight from traffic, and were not checked for contamination."


def _as_failed(policy: Policy, side: SideName) -> Sequence[str]:
    return policy.count_as_failed if side == "candidate" else ()


def not_comparable(reason: str) -> str:
    return f"The snapshot is not comparable: {reason.rstrip('.')}."


def _setting(name: str, value: object) -> str:
    """Prompts and other long values appear by their hash, since a report holds no text."""
    if value is None:
        return "as recorded"
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)
    by_hash = name.rpartition(".")[2] in _BY_HASH or len(text) > _LONGEST_SETTING
    return f"sha256:{content_hash(value)[:16]}" if by_hash else text
