"""What a job puts before a judge. A label stays beside the text, and is never part of it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from casemill.lib.graders.blind import shown
from casemill.platform.db.store import Store, chunks
from casemill.review.curation.public import sealed_samples
from casemill.review.judges.questions import reply_of
from casemill.review.judges.session import Owner
from casemill.review.labeling.public import SHOWABLE, BlindOutput, LabelRow
from casemill.traffic.redaction.public import READABLE, SampleRow
from casemill_contracts.chat import Conversation, Message
from casemill_contracts.dimensions import FIELDS
from casemill_contracts.outputs import Output


class JudgedText(NamedTuple):
    subject_id: str
    owner: Owner
    conversation: Conversation
    rubric: tuple[str, ...] = ()
    """Empty for the judge's own criteria."""
    slices: tuple[str, ...] = ()
    label: LabelRow | None = None

    @property
    def length(self) -> int:
        replies = (message for message in reply_of(self.conversation) if message.role == "assistant")
        return sum(len(message.content or "") for message in replies)

    def with_reply(self, messages: Iterable[Message]) -> "JudgedText":
        whole = (*self.conversation.opening, *messages)
        return self._replace(conversation=self.conversation.model_copy(update={"messages": whole}))


def samples(store: Store, sample_ids: Iterable[str]) -> list[JudgedText]:
    condition = f"sample_id IN {{keys:Array(String)}} AND {READABLE} ORDER BY sample_id"
    return [
        JudgedText(
            row.sample_id,
            Owner.of(row),
            shown(row.conversation, Output.recorded(row.conversation)),
            slices=tuple(f"{name}={value}" for name in FIELDS if (value := getattr(row, name))),
        )
        for keys in chunks(sample_ids)
        for row in store.where(SampleRow, condition, keys=keys)
    ]


def labelled(store: Store, source: str, most: int) -> list[JudgedText]:
    """The most recently labelled samples and replay outputs, apart from those of a sealed holdout."""
    condition = (
        "label_id IN (SELECT label_id FROM task_states WHERE state = 'accepted') "
        f"AND source = {{source:String}} AND {SHOWABLE} ORDER BY at DESC, label_id LIMIT {{most:UInt32}}"
    )
    sealed = sealed_samples(store)
    found = store.where(LabelRow, condition, source=source, most=most + len(sealed))
    kept = [label for label in found if label.sample_id not in sealed][:most]
    labels = {label.output_id or label.sample_id: label for label in kept}
    outputs = [
        JudgedText(row.output_id, Owner.of(row), row.conversation, row.rubric, ("replay outputs",))
        for row in store.among(BlindOutput, "output_id", (label.output_id for label in kept))
    ]
    return [each._replace(label=labels[each.subject_id]) for each in (*samples(store, labels), *outputs)]


def unlabelled(store: Store, besides: Sequence[JudgedText], most: int) -> list[JudgedText]:
    """The newest other samples."""
    left_out = {each.subject_id for each in besides} | sealed_samples(store).keys()
    sql = f"SELECT sample_id FROM samples WHERE {READABLE} ORDER BY started_at DESC LIMIT {{most:UInt32}}"
    newest = (row["sample_id"] for row in store.query(sql, most=most + len(left_out)))
    return samples(store, [each for each in newest if each not in left_out][:most])


def best_source(store: Store) -> str | None:
    """People's labels if there are any. Labels of different sources are never pooled."""
    sql = """
        SELECT source FROM labels WHERE label_id IN (SELECT label_id FROM task_states WHERE state = 'accepted')
        GROUP BY source ORDER BY source = 'human' DESC, count() DESC
    """
    source: str | None = store.scalar(sql)
    return source


def preferences(subjects: Sequence[JudgedText]) -> list[tuple[JudgedText, JudgedText]]:
    """(better, worse): a corrected answer and what it corrects, or a passed and a failed output of one case."""
    pairs = []
    outputs: dict[str, dict[bool, JudgedText]] = defaultdict(dict)
    for each in subjects:
        assert each.label is not None
        reply = reply_of(each.conversation)
        if each.label.corrected_answer and not each.label.passed and reply and each.label.wrong_at is None:
            corrected = Message(role="assistant", content=each.label.corrected_answer)
            pairs.append((each.with_reply((*reply[:-1], corrected)), each))
        elif each.label.output_id:
            outputs[each.owner.case_id][each.label.passed] = each
    return pairs + [(both[True], both[False]) for both in outputs.values() if len(both) == 2]
