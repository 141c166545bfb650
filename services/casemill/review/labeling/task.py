"""The life of one task. It reads and writes nothing: the queue loads it, and commits its outcome."""

import dataclasses
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from casemill.lib.errors import Conflict
from casemill.lib.ids import derive_id
from casemill.platform.stage import Link, Outcome, Ref
from casemill.platform.tables.data_quality import DataFault, Kind
from casemill.review.labeling.consensus import consensus
from casemill.review.labeling.tables.labels import PROGRAMS, LabelRow
from casemill.review.labeling.tables.tasks import TaskRow, TaskState, TransitionRow
from casemill_contracts.api.labels import Judgement, LabelChange, LabelSource
from casemill_contracts.api.leases import Leak
from casemill_contracts.api.tasks import TaskStatus
from casemill_contracts.events.labels import LabelAccepted, LabelReopened

SYSTEM = "casemill"


_NO_LEASE: dict[str, Any] = {"holder": "", "lease_id": "", "expires_at": None}
_CHANGED = "This task has changed since you opened it. Reload it to see its labels."
_WHY = {
    "single": "one label suffices",
    "agreed": "the labels agree",
    "disputed": "the labels disagree",
    "adjudicated": "a third person decided",
}


@dataclasses.dataclass(frozen=True)
class Submission:
    annotator: str
    judgement: Judgement
    source: LabelSource = "human"
    deciding: bool = False
    guideline_version: str | None = None
    """The one under which the work was opened. By default, the current one."""
    amends: bool = False


def _repeats(judgement: Judgement, label: LabelRow) -> bool:
    return all(value == getattr(label, name) for name, value in judgement)


class Task:
    def __init__(
        self, row: TaskRow, state: TaskState | None, labels: Sequence[LabelRow], now: datetime, guideline: str
    ) -> None:
        self.row, self.labels = row, list(labels)
        self._ids = row.model_dump(include={"task_id", "sample_id", "case_id", "tenant"})
        self._now, self._guideline = now, guideline
        self._stored = self.state = state or TaskState(**self._ids, at=row.created_at)
        self._done = Outcome()
        if self.state.expires_at and self.state.expires_at <= now:
            self._move(self.state.resting, SYSTEM, "the lease expired", at=self.state.expires_at, **_NO_LEASE)

    def lease(self, annotator: str, length: timedelta) -> None:
        lease_id = f"{self.row.task_id}.{self.state.version + 1}"
        expires_at = self._now + length
        self._move(
            "assigned", annotator, "leased", holder=annotator, lease_id=lease_id, expires_at=expires_at
        )

    def renew(self, lease_id: str, length: timedelta) -> None:
        if lease_id != self.state.lease_id:
            raise Conflict("Your reservation (lease) has ended. You can still submit your label.")
        reason = "work began" if self.state.state == "assigned" else "the lease was renewed"
        self._move("in_progress", self.state.holder, reason, expires_at=self._now + length)

    def release(self, lease_id: str, annotator: str, *, skip: bool) -> None:
        """A skip counts even after its lease has ended, unless the annotator holds a newer one."""
        state = self.state
        seen_by = (*state.seen_by, annotator) if skip else state.seen_by
        if lease_id == state.lease_id:
            self._move(
                state.resting, annotator, "skipped" if skip else "released", seen_by=seen_by, **_NO_LEASE
            )
        elif skip and state.holder != annotator and self.needs_label_from(annotator):
            self._move(state.state, annotator, "skipped", seen_by=seen_by)

    def has_label_by(self, annotator: str) -> bool:
        return any(label.annotator == annotator for label in self.labels)

    def needs_label_from(self, annotator: str) -> bool:
        return annotator not in self.state.seen_by and self.state.resting not in ("accepted", "rejected")

    def is_skipped_by(self, annotator: str) -> bool:
        return annotator in self.state.seen_by and not self.has_label_by(annotator)

    def undo_skip(self, annotator: str) -> None:
        if self.is_skipped_by(annotator):
            seen_by = tuple(each for each in self.state.seen_by if each != annotator)
            self._move(self.state.state, annotator, "the skip was undone", seen_by=seen_by)

    def _labels_by(self, annotator: str, source: LabelSource) -> list[LabelRow]:
        """The newest revision first."""
        own = (each for each in self.labels if (each.annotator, each.source) == (annotator, source))
        return sorted(own, key=lambda label: -label.revision)

    def amendable(self, annotator: str, source: LabelSource, within: timedelta) -> LabelRow | None:
        """A slip can be corrected at once. Later, or once someone has revised or overruled it, that takes a curator."""
        own = self._labels_by(annotator, source)
        if self.state.resting == "rejected" or not all(each.revision == 1 or each.amends for each in own):
            return None
        if any(label.deciding and label.annotator != annotator for label in self.labels):
            return None
        return own[0] if own and self._now - own[-1].at < within else None

    def amend(self, submission: Submission, within: timedelta, revision: int | None) -> LabelChange:
        """`revision` is that of the label which the form showed."""
        own = self._labels_by(submission.annotator, submission.source)
        changes = bool(own) and not _repeats(submission.judgement, own[0])
        if changes and not self.amendable(submission.annotator, submission.source, within):
            raise Conflict(
                "This label can no longer be changed here: the time is up, or a curator has decided on the task. "
                "Ask a curator."
            )
        if changes and revision not in (None, own[0].revision):
            raise Conflict(
                "This label has changed since you opened the page, so nothing was saved. Reload it to see the label."
            )
        return self.submit(dataclasses.replace(submission, amends=changes), "labelled")

    def has_revised(self, submission: Submission, since: datetime) -> bool:
        """Whether this very label was heard before, and a newer revision has replaced it since."""
        own = self._labels_by(submission.annotator, submission.source)
        return any(_repeats(submission.judgement, each) for each in own) and own[0].at > since

    def labels_besides(self, annotator: str) -> int:
        """It grows with every label and revision by others, so a form can say what its reader saw."""
        return sum(label.annotator != annotator for label in self.labels)

    def require_unchanged(self, annotator: str, seen: int | None) -> None:
        if seen not in (None, self.labels_besides(annotator)):
            raise Conflict(_CHANGED)

    def submit(self, submission: Submission, how: str, *, replace: bool = False) -> LabelChange:
        """Keep a label. Submitting it again changes nothing."""
        self._require_open()
        annotator = submission.annotator
        earlier = next(iter(self._labels_by(annotator, submission.source)), None)
        if submission.deciding and not (earlier and earlier.deciding):
            self._require_dispute(submission)
        if earlier and _repeats(submission.judgement, earlier):
            change: LabelChange = "unchanged"
        elif earlier and not (replace or submission.amends):
            raise Conflict(
                "this annotator has already given the task a different label; `labels import --replace` revises it"
                if how == "imported"
                else "You already gave this task a different label, perhaps in another tab, so this one was not saved. "
                "Reload the page to change that label."
            )
        else:
            change = "replaced" if earlier else "added"
            self._add_label(submission, earlier)
        self._settle(submission, "label revised" if change == "replaced" else how, change != "unchanged")
        return change

    def correct(self, submission: Submission, seen: int | None, replaces: str | None) -> None:
        """Overrule whatever stands, the curator's own label included. `replaces` is the label that they saw stand."""
        self._require_open()
        if not self.labels:
            raise Conflict("The task has no label yet, so there is none to correct.")
        annotator, label = submission.annotator, consensus(self.labels, self.row.labels_needed).label
        is_final = label.deciding or (self.state.resting, self.state.label_id) == ("accepted", label.label_id)
        if not (is_final and label.source == submission.source and _repeats(submission.judgement, label)):
            self.require_unchanged(annotator, seen)
            if replaces not in (None, self.state.label_id):
                raise Conflict(_CHANGED)
            earlier = next(iter(self._labels_by(annotator, submission.source)), None)
            label = self._add_label(dataclasses.replace(submission, deciding=True), earlier)
        if (self.state.resting, self.state.label_id) != ("accepted", label.label_id):
            standing: dict[str, Any] = {
                "resting": "accepted",
                "label_id": label.label_id,
                "agreement": "adjudicated",
            }
            seen_by = tuple(dict.fromkeys((*self.state.seen_by, annotator)))
            self._move(
                "adjudicated", annotator, "the label was corrected", seen_by=seen_by, **standing, **_NO_LEASE
            )
            self._move("accepted", SYSTEM, "a curator decided")

    def mark_by_queue(self) -> None:
        self.state = self.state.model_copy(update={"by_queue": True})

    def waive_second_label(self, actor: str) -> None:
        """Accept its one label. A later label that disagrees still disputes it."""
        if self.state.resting != "submitted":
            found = {"created": "has no label", "rejected": "was rejected"}
            raise Conflict(f"{self.row.task_id} {found.get(self.state.resting, 'is disputed')}.")
        if self.state.holder:
            raise Conflict(f"{self.state.holder} is giving {self.row.task_id} its second label right now.")
        if all(label.source in PROGRAMS for label in self.labels):
            raise Conflict(f"Only a program has labelled {self.row.task_id}, so it needs a person's label.")
        self._move("accepted", actor, "settled with one label", resting="accepted", agreement="single")

    def reject(self, actor: str, reason: str, comment: str = "") -> None:
        if self.state.resting != "rejected":
            self._move("rejected", actor, reason, comment, resting="rejected", label_id="", **_NO_LEASE)

    def flag(self, actor: str, leak: Leak) -> None:
        """Personal data survived redaction. The queue withdraws the sample."""
        self._fault("privacy_flag", leak)
        self.withdraw(actor)

    def withdraw(self, actor: str) -> None:
        self._link(Ref("withdrawal", derive_id("wdr", self.row.task_id)), "personal data")
        self.reject(actor, "personal data")

    def outcome(self) -> Outcome:
        """The state is written last, as a mark: after a crash, a repeated call finishes the work."""
        outcome = Outcome(marks=[self.state] if self.state != self._stored else [])
        outcome.extend(self._done)
        before, after = (s.label_id if s.state == "accepted" else "" for s in (self._stored, self.state))
        if before != after and not self.row.output_id:
            ids = self.row.model_dump(include={"sample_id", "request_id"})
            outcome.events.insert(0, LabelAccepted(**ids, label_id=after) if after else LabelReopened(**ids))
        return outcome

    def _require_open(self) -> None:
        if self.state.resting == "rejected":
            raise Conflict("the task was rejected or its sample withdrawn, so it cannot be labelled")

    def _require_dispute(self, submission: Submission) -> None:
        if self.state.resting != "review_required":
            raise Conflict("the task has no disagreement to decide")
        if self.has_label_by(submission.annotator):
            raise Conflict("a third person must decide, and this annotator gave one of the labels")
        if submission.source not in ("human", consensus(self.labels, self.row.labels_needed).label.source):
            raise Conflict(
                "only a person, or a label of their own source, can decide between these annotators"
            )

    def _add_label(self, submission: Submission, earlier: LabelRow | None) -> LabelRow:
        turn = earlier.turn if earlier else 1 + max((label.turn for label in self.labels), default=0)
        revision = earlier.revision + 1 if earlier else 1
        # The latest decision stands, even if the clock was set back.
        decided = (label.at + timedelta(microseconds=1) for label in self.labels if label.deciding)
        label = LabelRow(
            **self._ids,
            **dict(submission.judgement),
            label_id=derive_id("lbl", self.row.task_id, submission.annotator, submission.source, revision),
            request_id=self.row.request_id,
            output_id=self.row.output_id,
            annotator=submission.annotator,
            source=submission.source,
            turn=turn,
            revision=revision,
            deciding=submission.deciding or bool(earlier and earlier.deciding),
            amends=submission.amends,
            guideline_version=submission.guideline_version or self._guideline,
            at=max([self._now, *decided]),
        )
        self.labels.append(label)
        self._done.rows.append(label)
        self._link(Ref("label", label.label_id), f"{label.label} ({label.source})")
        return label

    def _settle(self, submission: Submission, how: str, is_new: bool) -> None:
        before, annotator = self.state, submission.annotator
        # A task that one label has settled stays so, even if it has since been asked for two.
        settled = (before.resting, before.agreement) == ("accepted", "single")
        agreed = consensus(self.labels, 1 if settled else self.row.labels_needed)
        standing = {"resting": agreed.state, "label_id": agreed.label.label_id, "agreement": agreed.agreement}
        if (
            not is_new
            and annotator in before.seen_by
            and before.model_dump(include=set(standing)) == standing
        ):
            return
        seen_by = tuple(dict.fromkeys((*before.seen_by, annotator)))
        current, self._guideline = self._guideline, submission.guideline_version or self._guideline
        self._move("submitted", annotator, how, seen_by=seen_by, **standing, **_NO_LEASE)
        if agreed.agreement == "disputed":
            self._fault("label_conflict", "disagreement")
        if agreed.agreement == "adjudicated" and before.agreement != "adjudicated":
            self._move("adjudicated", annotator, "the disagreement was decided")
        if agreed.state != "submitted":
            self._move(agreed.state, SYSTEM, _WHY[agreed.agreement])
        self._guideline = current
        if before.holder not in ("", annotator) and agreed.state != "accepted":
            self._move(before.state, SYSTEM, "the lease goes on", **before.model_dump(include=set(_NO_LEASE)))

    def _move(self, state: TaskStatus, actor: str, reason: str, comment: str = "", **changes: Any) -> None:
        changes = {"state": state, "version": self.state.version + 1, "at": self._now} | changes
        self.state = self.state.model_copy(update=changes)
        self._done.rows.append(
            TransitionRow(
                **self._ids,
                **self.state.model_dump(include={"version", "state", "at"}),
                actor=actor,
                reason=reason,
                comment=comment,
                guideline_version=self._guideline,
            )
        )

    def _fault(self, kind: Kind, reason: str) -> None:
        subject = self.row.sample_id or self.row.case_id
        self._done.rows.append(
            DataFault(kind=kind, subject=subject, reason=reason, app=self.row.app, at=self._now)
        )

    def _link(self, made: Ref, note: str) -> None:
        row = self.row
        self._done.links.append(
            Link(
                made, Ref("task", row.task_id), row.request_id, row.sample_id, note=note, case_id=row.case_id
            )
        )
