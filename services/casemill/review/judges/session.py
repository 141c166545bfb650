"""Putting questions to one version of a judge, and paying for each valid verdict only once."""

import threading
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from casemill.lib.engines.client import EngineClient
from casemill.lib.engines.faults import JUDGE, Fault, Halted
from casemill.lib.ids import content_hash
from casemill.platform.engines import slots_at
from casemill.platform.stage import Context
from casemill.privacy.spans import Unredactable
from casemill.review.judges import prompts, replies
from casemill.review.judges.replies import ParsedReply
from casemill.review.judges.tables.verdicts import VerdictRow, cached
from casemill.review.judges.tables.versions import JudgeRow
from casemill_contracts.api.judges import QuestionForm

_KEPT_CHARACTERS = 600
_RUNAWAY_CHARACTERS = 100_000
_CHARACTERS_PER_TOKEN = 4


class Owner(NamedTuple):
    """Whose text a question holds, so that erasure finds its verdict."""

    sample_id: str
    case_id: str = ""
    tenant: str = ""
    request_id: str = ""
    loan_id: str = ""

    @classmethod
    def of(cls, row: object) -> "Owner":
        return cls(*(getattr(row, name, "") for name in cls._fields))

    @property
    def subject_id(self) -> str:
        return self.case_id or self.sample_id


class JudgeSession:
    """Safe to use from many threads. The cache is read by `recall` and written by `save`, both in batches."""

    def __init__(
        self, context: Context, judge: JudgeRow, paid_by: str, halt: threading.Event, *, bulk: bool
    ) -> None:
        self.judge, self._context, self._paid_by = judge, context, paid_by
        self.client = EngineClient(judge.file, slots_at(context, judge.file), bulk=bulk, halt=halt)
        self._known: dict[str, VerdictRow] = {}
        self._spoiled: set[str] = set()
        self._asking: dict[str, threading.Lock] = {}
        self._unsaved: list[VerdictRow] = []
        self.before_call: Callable[[Owner], None] = lambda owner: None
        """May raise `Halted`."""
        self.after_call: Callable[[VerdictRow], None] = lambda verdict: None

    def recall(self, owners: Iterable[Owner]) -> list[VerdictRow]:
        """Load what is cached about these, in place of what was loaded before."""
        rows = cached(self._context.store, self.judge.judge_id, {owner.subject_id for owner in owners})
        self._known, self._asking = {row.question_hash: row for row in rows}, {}
        self._spoiled = {row.question_hash for row in rows if row.answer == "invalid"}
        return rows

    def ask(self, owner: Owner, form: QuestionForm, material: dict[str, Any]) -> VerdictRow:
        """Raises a `Fault` if the engine did not answer, since that says nothing about the judge or the text."""
        body = prompts.chat_request(self.judge, form, material)
        key = content_hash([self.judge.judge_id, owner.subject_id, body])
        # Equal outputs of two sides must get one verdict, even when both ask at the same moment.
        with self._asking.setdefault(key, threading.Lock()):
            # An invalid reply is kept for its cost, and answers no later question: that gets the next key.
            while key in self._spoiled:
                key = content_hash([key, "again"])
            if key not in self._known:
                self.before_call(owner)
                self._known[key] = self._call(owner, key, body, form, material)
            return self._known[key]

    def _call(
        self, owner: Owner, key: str, body: dict[str, Any], form: QuestionForm, material: dict[str, Any]
    ) -> VerdictRow:
        try:
            completion = self.client.complete(body, _RUNAWAY_CHARACTERS)
        except Halted:
            raise
        except Fault as fault:
            if fault.status in ("infra_failed", "timeout"):
                raise Fault("infra_failed", JUDGE + fault.reason, fault.detail, fatal=fault.fatal) from None
            refused = self._row(owner, key, ParsedReply("invalid", f"{fault.reason} {fault.detail}".strip()))
            self._unsaved.append(refused)
            return refused
        text = completion.reply.content or ""
        reading = replies.read(text, form, material)
        if completion.truncated:
            reading = ParsedReply("invalid", replies.CUT_OFF)
        read = completion.input_tokens or len(str(body["messages"])) // _CHARACTERS_PER_TOKEN
        written = completion.output_tokens or len(text) // _CHARACTERS_PER_TOKEN
        spent = {"tokens": read + written, "cost": self.judge.file.cost(read, written) or 0}
        verdict = self._row(owner, key, reading, model=completion.model[:_KEPT_CHARACTERS], **spent)
        self._unsaved.append(verdict)
        self.after_call(verdict)
        return verdict

    def _row(self, owner: Owner, key: str, reading: ParsedReply, **call: Any) -> VerdictRow:
        try:
            reason, evidence = (self._context.redactor.text(each)[:_KEPT_CHARACTERS] for each in reading[1:])
        except Unredactable:
            reason = evidence = ""
        return VerdictRow(
            **owner._asdict(),
            **call,
            judge_id=self.judge.judge_id,
            subject_id=owner.subject_id,
            question_hash=key,
            answer=reading.answer,
            reason=reason,
            evidence=evidence,
            paid_by=self._paid_by,
            at=self._context.now(),
        )

    def save(self) -> None:
        """From one thread at a time. If it fails, the next call saves the same."""
        rows = [*self._unsaved]
        self._context.store.insert(rows)
        del self._unsaved[: len(rows)]

    def close(self) -> None:
        self.client.close()
