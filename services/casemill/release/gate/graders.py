"""How far a run's graders can be trusted. A model counts only as the version that was calibrated."""

from collections.abc import Iterator, Sequence

from casemill.lib.formatting.counts import counted
from casemill.release.replay.public import ResultRow
from casemill_contracts.judge import JudgeTrust
from casemill_contracts.outputs import Grade
from casemill_contracts.policy import Policy
from casemill_contracts.report import Caveat, Rule


class Graders:
    def __init__(self, judge: JudgeTrust | None, policy: Policy, results: Sequence[ResultRow]) -> None:
        self._judge, self._policy, self._results = judge, policy, results

    def _doubt(self, grade: Grade) -> str:
        judge = self._judge
        if not (grade.judge and judge):
            by_model = grade.judge or grade.grader.startswith("rubric:")
            return "Uncalibrated labels from a model or a rule" if by_model else ""
        if not judge.doubt and grade.judge_model not in judge.models:
            return f"The judge {judge.title}, whose engine now reports another model than was calibrated,"
        return judge.doubt and f"The uncalibrated judge {judge.title} ({judge.doubt})"

    def _doubts(self, result: ResultRow) -> set[str]:
        """One for each kind of grader that decided something. A trusted one's is empty."""
        return {self._doubt(grade) for grade in result.grades if grade.passed is not None}

    def rules(self) -> Iterator[Rule]:
        """What rests on a doubted grader alone is as good as missing, so the policy's coverage bounds it."""
        own = [self._doubts(result) for result in self._results if result.config == "candidate"]
        alone = sum(bool(doubts) and "" not in doubts for doubts in own)
        if alone and (alone == len(own) or (len(own) - alone) / len(own) < self._policy.min_coverage):
            detail = (
                f"Only an uncalibrated judge graded {counted(alone, 'result')} of the candidate, and that cannot "
                "pass a release. Calibrate it and regrade, add other checks, or have people grade them."
            )
            yield Rule(name="Graders", state="inconclusive", detail=detail)

    def caveats(self) -> Iterator[Caveat]:
        doubts = [doubt for result in self._results for doubt in self._doubts(result) if doubt]
        for doubt in sorted(set(doubts)):
            detail = f"{doubt} graded {counted(doubts.count(doubt), 'result')}."
            yield Caveat(kind="calibration", level="weak", detail=detail)
        trusted = sum(
            any(
                grade.judge and grade.passed is not None and not self._doubt(grade) for grade in result.grades
            )
            for result in self._results
        )
        if self._judge and trusted:
            who = f"The judge {self._judge.title}, calibrated in {self._judge.calibration_id},"
            detail = f"{who} graded {counted(trusted, 'result')}."
            yield Caveat(kind="calibration", level="strong", detail=detail)
