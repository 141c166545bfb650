"""Following a run from its start to its verdict."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from casemill.calls.replay import RunCalls
from casemill.calls.reports import ReportCalls
from casemill.lib.errors import Unavailable
from casemill.lib.graders.wording import problems
from casemill.replaying.reports import known_formats, report_text, save_report
from casemill.replaying.turn import Answer, Play
from casemill_contracts.api.gate import IssuedReport, NewReport
from casemill_contracts.api.replay import FOR_FUNCTION, NOT_GRADED_YET, Allowance, RunResult, RunSummary

_MAX_POLL_SECONDS = 1.0
_PROGRESS_SECONDS = 5


def why(result: RunResult) -> str:
    supplied = result.output.supplied if result.output else ()
    origins = dict.fromkeys(f"`{each.call.name}` was answered by {each.origin}" for each in supplied)
    return "; ".join(each.rstrip(".") for each in (*problems(result), *origins)) or result.detail


def failure_of(result: RunResult) -> str:
    """Why it did not pass, also where there is no check to blame."""
    status = f"{result.status} ({result.reason})".replace("_", " ").removesuffix(" ()")
    words = why(result)
    return words if words and result.status == "failed" else f"{status}: {words}".removesuffix(": ")


@dataclass(frozen=True)
class Verdict:
    """The gate's decision on a run. It is true only for a PASS that is sound, and prints as the command does."""

    run_id: str
    report: IssuedReport = field(repr=False)
    _replay: "Replay" = field(repr=False)

    @property
    def verdict(self) -> str:
        return self.report.outcome

    @property
    def passed(self) -> bool:
        return self.verdict == "PASS"

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return report_text(self.report)

    def failures(self) -> dict[str, str]:
        """The reason for each case that the candidate did not pass."""
        return {each.case_id: failure_of(each) for each in self._replay.results() if each.status != "passed"}

    def save(self, *paths: str | Path) -> None:
        """As `.html`, `.json`, `.md` or `.xml` (JUnit)."""
        files = [Path(each) for each in paths]
        known_formats(files)
        save_report(self._replay.reports, self.report, files)


@dataclass(frozen=True)
class Replay:
    runs: RunCalls
    reports: ReportCalls
    run_id: str
    transient: bool = False
    """Whether the server is this process's own, so that nobody else would take the run over."""
    tell: Callable[[str], None] = lambda progress: None

    def wait(self) -> RunSummary:
        pause, told, waited = 0.02, time.monotonic(), False
        while not (run := self.runs.get(self.run_id)).ended:
            if run.state == "interrupted" and self.transient:
                raise Unavailable(f"The run has stalled. To go on: casemill runs resume {run.run_id}")
            begins_to_wait, waited = run.waiting_until and not waited, bool(run.waiting_until)
            if begins_to_wait or time.monotonic() - told >= _PROGRESS_SECONDS:
                told, tokens = time.monotonic(), run.baseline.tokens + run.candidate.tokens
                progress = f"{run.state}: {run.done:,} of {run.planned:,} results, {tokens:,} tokens"
                self.tell(f"{progress}. {run.reason}" if run.waiting_until else progress)
            time.sleep(pause := min(pause * 1.5, _MAX_POLL_SECONDS))
        return run

    def wait_or_cancel(self) -> RunSummary:
        """Ctrl-C must not leave a run spending."""
        try:
            return self.wait()
        except KeyboardInterrupt:
            self.runs.cancel(self.run_id)
            raise

    def resume(self, *only: str) -> RunSummary:
        self.runs.resume(self.run_id, Allowance(only=only))
        return self.wait_or_cancel()

    def results(self, case_id: str | None = None) -> list[RunResult]:
        return [each for each in self.runs.results(self.run_id, case_id) if each.config == "candidate"]

    def play(self, case_id: str, function: Answer) -> tuple[list[RunResult], Exception | None]:
        """A result for each attempt that the policy asks for, and the first thing that the function raised."""
        plays, results = list[Play](), list[RunResult]()
        while not plays or len(plays) < plays[0].last.attempts:
            plays.append(Play(self.runs, self.run_id, case_id, len(plays) + 1))
            results.append(plays[-1].with_(function))
        return results, next((each.crash for each in plays if each.crash), None)

    def graded(self, results: list[RunResult]) -> list[RunResult]:
        """One case's results, once the worker has asked the judge and run the Python checks."""
        while any(each.reason == NOT_GRADED_YET for each in results):
            self.wait()  # another process may be having its own case graded
            run = self.resume(results[0].case_id)
            if run.state != "completed" and run.reason != FOR_FUNCTION:
                raise Unavailable(f"The answer could not be graded. {run.reason}")
            results = self.results(results[0].case_id)
        return results

    def verdict(self) -> Verdict:
        return Verdict(self.run_id, self.reports.create(NewReport(run_id=self.run_id)), self)
