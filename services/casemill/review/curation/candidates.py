"""Making a version of a case from a labelled sample, and what every new version shares."""

from collections.abc import Sequence
from datetime import date, datetime
from itertools import pairwise
from typing import Any

from casemill.lib.graders.agreement import default_expectation
from casemill.lib.ids import content_hash, derive_id
from casemill.review.curation.cut import cut
from casemill.review.curation.fingerprints import NormalizedText
from casemill.review.curation.tables.cases import CaseRow
from casemill.review.labeling.public import LabelRow
from casemill.traffic.redaction.public import SampleRow
from casemill_contracts.api.corpora import Document
from casemill_contracts.chat import Conversation
from casemill_contracts.checks import Expectation, RubricCheck
from casemill_contracts.dimensions import OF_CASES
from casemill_contracts.outputs import Output
from casemill_contracts.stubs import MOST_STUBS, Stub

STUBS = {"stubs", "shared_stubs"}
TESTED = STUBS | {
    "conversation",
    "expectation",
    "reference",
    "recording_passed",
    "parent_id",
    "synthetic",
    "tenant",
}
"""The fields on which admission depends."""
METADATA = {"slices", "tier", "risk", "owner", "review_on", "training_granted"}
_CRITICAL = {"tier": "critical", "risk": "high"}


def case_id_of(sample_id: str) -> str:
    return derive_id("case", sample_id)


def hash_of(case: CaseRow) -> str:
    # Without defaults, so that a field added to a contract later leaves earlier hashes true.
    return content_hash(case.model_dump(mode="json", include=TESTED | METADATA, exclude_defaults=True))


def tests_the_same(one: CaseRow, other: CaseRow) -> bool:
    return all(getattr(one, name) == getattr(other, name) for name in TESTED)


def user_text_of(case: CaseRow) -> NormalizedText:
    """What the user wrote. The system prompt is shared by all cases, and says nothing about this one."""
    return NormalizedText(case.conversation.user_text)


def document_of(case: CaseRow, line: int = 0) -> Document:
    turns = case.conversation.user_turns
    ids = case.model_dump(include={"sample_id", "request_id", "session_id", "case_id", "parent_id"})
    return Document(line=line, turns=turns or [""], **ids)


def implied_checks(conversation: Conversation, recording_passed: bool, reference: str | None) -> Expectation:
    """What a case without checks of its own tests. A failed recording is never the standard."""
    if recording_passed:
        return default_expectation(conversation)
    if reference:
        return Expectation(required=(RubricCheck(text=f"The answer says what this one says: {reference}"),))
    return Expectation()


def next_version(previous: CaseRow | None, now: datetime, **fields: Any) -> CaseRow:
    """A version with these fields, and otherwise those of the one before."""
    values = (dict(previous) if previous else {}) | fields
    if previous and previous.kept_from > now:
        values["arrived_at"] = now  # a snapshot may have kept its text long past the sample's time
    values |= {
        "case_version": previous.case_version + 1 if previous else 1,
        "created_at": now,
        "kept_from": values["arrived_at"],
        "content_hash": "",
    }
    return rehashed(CaseRow(**values))


def rehashed(case: CaseRow) -> CaseRow:
    """With the fields that follow from its content."""
    fingerprints = tuple(sorted(user_text_of(case).stored_fingerprints()))
    return case.model_copy(update={"content_hash": hash_of(case), "fingerprints": fingerprints})


def with_label(
    versions: Sequence[CaseRow], sample: SampleRow, label: LabelRow, before: LabelRow, now: datetime
) -> CaseRow:
    """The next version, once another label stands. A curator's edits stay if it expects what the last one did."""
    case, said = versions[-1], ("label", "corrected_answer", "checks")
    stale = cut(sample.conversation, before).stubs
    own_stubs = [stub for stub in case.stubs if stub not in stale]
    fields: dict[str, Any] = {}
    if any(getattr(label, name) != getattr(before, name) for name in said):
        fields = _recorded(sample, label, own_stubs) | _expected(sample.conversation, label, None)
    elif label.wrong_at != before.wrong_at:
        fields = _recorded(sample, label, own_stubs)
    if (label.passed, label.critical) != (before.passed, before.critical):
        fields |= _CRITICAL if label.critical else _usual_tier_and_risk(label.passed) | _set_by_hand(versions)
    return next_version(case, now, **fields, label_id=label.label_id)


def _usual_tier_and_risk(passed: bool) -> dict[str, Any]:
    return {"tier": "broad", "risk": "low" if passed else "medium"}


def _set_by_hand(versions: Sequence[CaseRow]) -> dict[str, Any]:
    """The tier and risk that people last gave it: only they change those under one and the same label."""
    return {
        name: getattr(new, name)
        for old, new in pairwise(versions)
        for name in _CRITICAL
        if old.label_id == new.label_id and getattr(old, name) != getattr(new, name)
    }


def late_facts(case: CaseRow, sample: SampleRow | None) -> dict[str, Any]:
    """What late spans have told of a case's sample, if they gave it a tenant, whose rules then apply."""
    if sample is None or sample.tenant == case.tenant:
        return {}
    return sample.model_dump(include={"request_id", "tenant", "session_id", "user_id"})


def from_sample(
    sample: SampleRow,
    label: LabelRow | None,
    previous: CaseRow | None,
    now: datetime,
    review_on: date,
    owner: str = "",
) -> CaseRow:
    """Without a label, nothing says that the recorded answer is good, and the case tests nothing yet."""
    recorded, passed = Output.recorded(sample.conversation), bool(label and label.passed)
    tool = next((call.name for call in recorded.calls), "")
    slices = {name: tool if name == "tool" else getattr(sample, name) for name in OF_CASES}
    fields: dict[str, Any] = {}
    if previous is None:
        fields = {
            "slices": {name: value for name, value in slices.items() if value},
            **_usual_tier_and_risk(passed),
            "owner": label.annotator if label else owner,
            "review_on": review_on,
        }
    if label and label.critical:
        fields |= _CRITICAL
    return next_version(
        previous,
        now,
        **fields,
        **_recorded(sample, label, previous.stubs if previous else ()),
        **_expected(sample.conversation, label, previous if previous and not previous.label_id else None),
        case_id=case_id_of(sample.sample_id),
        label_id=label.label_id if label else "",
    )


def _recorded(sample: SampleRow, label: LabelRow | None, own_stubs: Sequence[Stub]) -> dict[str, Any]:
    """What a case takes from its sample, cut where the label says."""
    conversation, stubs = cut(sample.conversation, label)
    shared = {"sample_id", "request_id", "tenant", "session_id", "user_id", "unreplayable", "arrived_at"}
    return (
        sample.model_dump(include=shared)
        | {
            "conversation": conversation.model_copy(update={"attributes": {}}),  # no model was shown those
            "stubs": (*own_stubs, *(stub for stub in stubs if stub not in own_stubs))[:MOST_STUBS],
        }
    )


def _expected(conversation: Conversation, label: LabelRow | None, picked: CaseRow | None) -> dict[str, Any]:
    """`picked` is the case as it was before any label came. What a curator wrote in it stands."""
    passed = bool(label and label.passed)
    corrected = label.corrected_answer if label else None
    reference = Output.recorded(conversation).answer if passed else corrected
    expectation = (label and label.checks) or Expectation()
    if picked:
        reference = reference or picked.reference
        expectation = picked.expectation if expectation.is_empty else expectation
    if expectation.is_empty:
        expectation = implied_checks(conversation, passed, reference)
    return {"expectation": expectation, "reference": reference or None, "recording_passed": passed}
