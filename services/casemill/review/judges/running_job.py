"""One job in hand: asking in parallel, saving what is paid for, and hearing an order to stop."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import NamedTuple, TypeVar

from casemill.lib.engines.client import GRACE_SECONDS
from casemill.lib.engines.faults import Halted
from casemill.lib.stats.judge_figures import INVALID, UNSURE
from casemill.platform.jobs import CALL_DRAIN_SECONDS, Job
from casemill.platform.stage import Context, Link, Outcome, Ref
from casemill.review.judges import questions
from casemill.review.judges.session import JudgeSession, Owner
from casemill.review.judges.subjects import JudgedText
from casemill.review.judges.tables.jobs import JobRow, OpinionRow, find_job
from casemill.review.judges.tables.versions import find_judge
from casemill_contracts.checks import RubricCheck
from casemill_contracts.outputs import Grade

T = TypeVar("T")
R = TypeVar("R")

_SAVE_SECONDS = 1.0
_FORBIDDEN = "never: "


class Grading(NamedTuple):
    verdict: str
    grades: tuple[Grade, ...]

    @property
    def by_rule(self) -> bool:
        return not any(grade.judge for grade in self.grades)


class PairVerdicts(NamedTuple):
    verdicts: tuple[str, ...]
    """In each order: "1" for the first subject of the pair, "2" for the second, or no choice."""
    grades: tuple[Grade, ...]


_NO_REPLY = Grading("fail", (Grade(grader="outcome", check="replies", passed=False, note="said nothing"),))


class RunningJob:
    def __init__(self, context: Context, job: JobRow, running: Job) -> None:
        self.context, self.store, self.job, self._running = context, context.store, job, running
        self.outcome = Outcome()
        """What the job's end commits."""
        self._done = self._planned = 0
        self._stopped = False

    def score(self, judge_id: str, subjects: Sequence[JudgedText]) -> list[Grading]:
        return self._ask_all(judge_id, [each.owner for each in subjects], subjects, _score)

    def choose(self, pairs: Sequence[tuple[JudgedText, JudgedText]]) -> list[PairVerdicts]:
        return self._ask_all(self.job.judge_id, [one.owner for one, _ in pairs], pairs, _choose)

    def note(self, subject: JudgedText, verdict: str, against: str, grades: tuple[Grade, ...]) -> None:
        """Keep an opinion for people to read."""
        owner, said = subject.owner, {"verdict": verdict, "against": against, "grades": grades}
        own = {"job_id": self.job.job_id, "subject_id": subject.subject_id, "at": self.context.now()}
        self.outcome.rows.append(OpinionRow.model_validate(owner._asdict() | own | said))
        kind = "case" if owner.case_id not in ("", owner.sample_id) else "sample"
        made, source = Ref("judging", self.job.job_id), Ref(kind, owner.subject_id)
        link = Link(
            made, source, owner.request_id, owner.sample_id, note=self.job.kind, case_id=owner.case_id
        )
        self.outcome.links.append(link)

    def _ask_all(
        self, judge_id: str, owners: list[Owner], items: Sequence[T], ask: Callable[[JudgeSession, T], R]
    ) -> list[R]:
        judge, abandon = find_judge(self.store, judge_id), threading.Event()
        session = JudgeSession(self.context, judge, self.job.job_id, abandon, bulk=True)
        session.before_call = lambda owner: self._go_on()
        session.recall(owners)
        before, self._planned = self._done, self._planned + len(items)
        pool = ThreadPoolExecutor(judge.file.concurrency, f"judge {self.job.job_id}")
        futures = [pool.submit(ask, session, item) for item in items]
        try:
            waiting = set(futures)
            while waiting:
                ended, waiting = wait(waiting, _SAVE_SECONDS, FIRST_EXCEPTION)
                for future in ended:
                    future.result()
                self._done = before + len(futures) - len(waiting)
                session.save()
                self.check_in()
            return [future.result() for future in futures]
        finally:
            abandon.set()
            pool.shutdown(wait=False, cancel_futures=True)
            in_flight = [future for future in futures if future.running()]
            wait(in_flight, GRACE_SECONDS if self._stopped else CALL_DRAIN_SECONDS)
            session.close()
            pool.shutdown()
            self._running.persist(session.save)  # what is paid for must not be asked again

    def _go_on(self) -> None:
        if self._stopped or self._running.leaving.is_set() or not self._running.is_ours:
            raise Halted

    def check_in(self) -> None:
        """Report progress. Raises `Halted` if the job was stopped, or is left to another process."""
        stored = find_job(self.store, self.job.job_id)
        self._stopped = stored.ended
        self._go_on()
        self.job = self.job.moved("running", self.context.now(), done=self._done, planned=self._planned)
        if (stored.state, stored.done, stored.planned) != ("running", self._done, self._planned):
            self.store.insert([self.job])


def _score(session: JudgeSession, subject: JudgedText) -> Grading:
    """A rule goes first: a request without a reply fails, and costs nothing."""
    reply = questions.reply_of(subject.conversation)
    if not any((message.content or "").strip() or message.tool_calls for message in reply):
        return _NO_REPLY
    grades = tuple(
        questions.grade_line(
            session,
            subject.owner,
            subject.conversation,
            RubricCheck(text=line.removeprefix(_FORBIDDEN)),
            required=not line.startswith(_FORBIDDEN),
        )
        for line in subject.rubric or session.judge.file.criteria
    )
    passed = {grade.passed for grade in grades}
    undecided = INVALID if any(grade.invalid for grade in grades) else UNSURE
    return Grading("fail" if False in passed else undecided if None in passed else "pass", grades)


def _choose(session: JudgeSession, pair: tuple[JudgedText, JudgedText]) -> PairVerdicts:
    one, other = pair
    criteria = one.rubric or session.judge.file.criteria
    plain, swapped = questions.both_orders(session, one.owner, one.conversation, other.conversation, criteria)
    verdicts = (
        {"A": "1", "B": "2"}.get(plain.answer, plain.answer),
        {"A": "2", "B": "1"}.get(swapped.answer, swapped.answer),
    )
    grades = (questions.as_grade(each, f"chose {each.answer}", None) for each in (plain, swapped))
    return PairVerdicts(verdicts, tuple(grades))
