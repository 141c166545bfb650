"""What a run has paid for, and getting that onto the disk soon after."""

import threading
import time
from collections.abc import Callable, Iterable

from casemill.lib.engines.client import WithinSlot
from casemill.lib.engines.completion import Completion
from casemill.lib.engines.faults import Fault, Halted
from casemill.platform.db.table import Row
from casemill.platform.stage import Context, Outcome
from casemill.release.replay.progress import live_case_ids
from casemill.release.replay.results import Unit, link_of
from casemill.release.replay.tables.calls import CallRow
from casemill.release.replay.tables.manifest import RunCase, RunRow
from casemill.release.replay.tables.results import FINAL, ResultRow, is_settled, results_of
from casemill.release.replay.tables.status import Served, served_by
from casemill.review.judges.public import JudgeSession, Owner, VerdictRow
from casemill_contracts.api.replay import Limits, SideName

_CHARACTERS_PER_TOKEN = 4
_POLL_SECONDS = 0.2


class Ledger:
    """Workers add to it, and one thread saves it. They wait when too much is unsaved, which bounds
    what a kill can make the run pay for again."""

    def __init__(
        self, context: Context, run: RunRow, limits: Limits, batch: int, halt: threading.Event
    ) -> None:
        self._context, self._run, self._limits, self._batch, self._halt = context, run, limits, batch, halt
        self._changed = threading.Condition()
        self._calls: list[CallRow] = []
        self._in_hand: set[str] = set()
        """Calls that are answered, and still being redacted."""
        self._results: list[ResultRow] = []
        self._engines: list[Served] = []
        self.batch_is_full = threading.Event()
        self.spent_all = False
        self.may_spend_until = 0.0
        """By the monotonic clock. After it, calls wait until the execution knows that the run is still its own."""
        self.judge: JudgeSession | None = None
        self._gone: Callable[[str], bool] = lambda case_id: False
        store = context.store
        results = results_of(store, run.run_id)
        self.done = {result.result_id for result in results if is_settled(result.status, result.reason)}
        self.earlier = {result.result_id: result for result in results if result.result_id not in self.done}
        """What earlier executions made of the attempts that are still owed."""
        final = [result for result in results if result.status in FINAL]
        answered = {result.result_id for result in final}
        self.served = served_by(store, run.run_id)
        self._paid = {
            row.call_hash: row
            for row in store.among(CallRow, "run_id", [run.run_id])
            if row.result_id not in answered
        }
        self._tokens = sum((r.input_tokens or 0) + (r.output_tokens or 0) for r in final if r.calls)
        self._cost = sum(result.cost or 0 for result in final)
        for row in self._paid.values():
            self._count(row.config, row.completion.agent, row.completion)

    def use_judge(self, judge: JudgeSession, cases: Iterable[RunCase]) -> None:
        """From now on the judge's calls count against the run's limits, and are saved with its own."""
        self.judge = judge
        judge.before_call = lambda owner: self._wait_for_room(owner.case_id)
        judge.after_call = self._count_verdict
        for verdict in judge.recall(map(Owner.of, cases)):
            if verdict.paid_by == self._run.run_id:
                self._count_verdict(verdict)

    def _count_verdict(self, verdict: VerdictRow) -> None:
        with self._changed:
            self._tokens += verdict.tokens
            self._cost += verdict.cost

    def pay_once(
        self, unit: Unit, agent: str, call_hash: str, call: Callable[[WithinSlot], Completion]
    ) -> Completion:
        """The limits are checked and charged while the call has its slot, so they hold however many wait for one."""
        if paid := self._paid.get(call_hash):
            return paid.completion

        def within_slot(post: Callable[[], Completion]) -> Completion:
            self._wait_for_room(unit.case.case_id)
            answered = post()
            with self._changed:
                self._count(unit.side, agent, answered, unit)
                self._in_hand.add(call_hash)
            return answered

        try:
            return self._keep(unit, call_hash, call(within_slot))
        finally:
            self._in_hand.discard(call_hash)

    def _keep(self, unit: Unit, call_hash: str, completion: Completion) -> Completion:
        row = CallRow(
            **unit.case.model_dump(include={"run_id", "case_id", "sample_id", "tenant", "loan_id"}),
            call_hash=call_hash,
            result_id=unit.result_id,
            config=unit.side,
            completion=completion,
            at=self._context.now(),
        )
        with self._changed:
            self.note_served(unit.side, model=completion.model, agent=completion.agent)
            self._calls.append(row)
            if len(self._calls) >= self._batch:
                self.batch_is_full.set()
        return completion

    def _wait_for_room(self, case_id: str) -> None:
        with self._changed:
            while not self._halt.is_set() and (
                len(self._calls) + len(self._in_hand) >= 2 * self._batch
                or time.monotonic() > self.may_spend_until
            ):
                self._changed.wait(_POLL_SECONDS)
            limits = self._limits
            if self._tokens >= (limits.max_tokens or float("inf")) or self._cost >= (
                limits.max_cost or float("inf")
            ):
                self.spent_all = True
                self._halt.set()
        if self._halt.is_set() or self._gone(case_id):
            raise Halted

    def _count(self, side: SideName, agent: str, completion: Completion, unit: Unit | None = None) -> None:
        """A limit must also hold for an engine that reports no usage, so that is estimated."""
        engine = self._run.manifest.engine(side)
        assert engine is not None
        read, written = completion.input_tokens, completion.output_tokens
        if read is None or written is None:
            read = len(unit.case.conversation.model_dump_json()) // _CHARACTERS_PER_TOKEN if unit else 0
            written = len(completion.reply.model_dump_json()) // _CHARACTERS_PER_TOKEN
        self._tokens += read + written
        self._cost += engine.for_agent(agent).cost(read, written) or 0

    def note_served(self, side: SideName, *, model: str = "", agent: str = "", fingerprint: str = "") -> None:
        """Note what answers for a side, or raise if something else did before."""
        engine = self._run.manifest.engine(side)
        assert engine is not None
        has_own_model = engine.for_agent(agent).model != engine.model
        with self._changed:
            known = self.served.get(side) or Served(
                run_id=self._run.run_id, config=side, model="", at=self._context.now()
            )
            earlier = known.agent_models.get(agent) if has_own_model else known.model
            if (model or earlier, fingerprint or known.fingerprint) == (earlier, known.fingerprint):
                return
            for now, before in ((model, earlier), (fingerprint, known.fingerprint)):
                if now and before and now != before:
                    raise Fault("invalid", "engine_changed", fatal=True)
            changes: dict[str, object] = {"fingerprint": known.fingerprint or fingerprint}
            if model:
                changes |= (
                    {"agent_models": known.agent_models | {agent: model}}
                    if has_own_model
                    else {"model": model}
                )
            self.served[side] = known.model_copy(update=changes)
            self._engines.append(self.served[side])

    def add(self, result: ResultRow) -> None:
        with self._changed:
            self._results.append(result)

    def save(self) -> None:
        """If this fails, nothing is lost: the next call saves it."""
        with self._changed:
            self.batch_is_full.clear()
            calls, results, engines = [*self._calls], [*self._results], [*self._engines]
        if self.judge:
            self.judge.save()
        if not (calls or results or engines):
            return
        # Text must not come back for a case that was erased or withdrawn while it ran.
        live = live_case_ids(self._context.store, self._run.run_id)
        self._gone = lambda case_id: case_id not in live
        kept = [result for result in results if result.case_id in live]
        ended = {result.result_id for result in kept if result.status in FINAL}
        unfinished = (call for call in calls if call.case_id in live and call.result_id not in ended)
        rows: list[Row] = [*engines, *kept, *unfinished]
        links = [link_of(result) for result in kept if result.status != "skipped"]
        self._context.pipeline.commit("replay", Outcome(rows=rows, links=links))
        with self._changed:
            del self._calls[: len(calls)], self._results[: len(results)], self._engines[: len(engines)]
            self._changed.notify_all()
