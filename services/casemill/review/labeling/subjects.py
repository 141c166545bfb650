"""What a labeler is shown. It says nothing of why the task was drawn, or of what others think."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from casemill.lib.errors import BadInput, Conflict
from casemill.lib.graders.calls import declared_tools
from casemill.platform.db.store import Store
from casemill.platform.web.auth import Caller
from casemill.review.labeling.tables.outputs import BlindOutput
from casemill.review.labeling.tables.tasks import TaskRow, showable
from casemill.review.labeling.task import Task
from casemill.review.labeling.tool_text import readable
from casemill.traffic.redaction.public import SampleRow
from casemill_contracts.api.labels import Judgement
from casemill_contracts.api.leases import TaskText
from casemill_contracts.chat import Conversation, Message

_AT_ONCE = 50
_NAMED = 4


class Subject(NamedTuple):
    task: TaskRow
    conversation: Conversation
    rubric: tuple[str, ...] = ()

    def text(self) -> TaskText:
        return TaskText(
            **dict(self.conversation),
            task_id=self.task.task_id,
            sample_id=self.task.subject_id,
            answer_index=self.conversation.answer_index,
            passes_if=self.rubric,
        )

    def tool_names(self) -> list[str]:
        """The tools that any of its agents was offered or called."""
        conversation = self.conversation
        messages = (*conversation.messages, *(each.reply for each in conversation.side_exchanges))
        called = (call.function.name for message in messages for call in message.tool_calls)
        aside = Conversation(tools=tuple(tool for each in conversation.side_exchanges for tool in each.tools))
        return sorted({*called, *declared_tools(conversation), *declared_tools(aside)} - {""})

    def markable(self) -> list[int]:
        """The assistant's turns and steps, as a label's `wrong_at` names them."""
        return [at for at, message in enumerate(self.conversation.messages) if message.role == "assistant"]

    def turns(self) -> list[tuple[str, str]]:
        """Speakers and their words, for tools that show only plain text."""
        conversation = self.conversation
        answer = conversation.answer_index
        turns: list[tuple[str, str]] = [
            ("answer" if index == answer else message.role, _words(message))
            for index, message in enumerate(map(readable, conversation.messages))
        ]
        turns += [
            ("retrieved", passage.text) for each in conversation.retrievals for passage in each.passages
        ]
        turns += [("error", conversation.error_message)] if conversation.error_message else []
        return turns + [("passes if", line) for line in self.rubric]


def _words(message: Message) -> str:
    calls = (f"calls {call.function.name}({call.function.arguments})" for call in message.tool_calls)
    media = (f"({item.type}, not kept)" for item in message.media)
    return "\n".join(filter(None, (message.content, *calls, *media)))


def subjects(store: Store, tasks: Sequence[TaskRow]) -> Iterator[Subject]:
    """The text of those tasks that may still be shown, in order and a few at a time."""
    for start in range(0, len(tasks), _AT_ONCE):
        part = tasks[start : start + _AT_ONCE]
        allowed = showable(store, (task.task_id for task in part))
        samples = store.among(SampleRow, "sample_id", (t.sample_id for t in allowed if not t.output_id))
        outputs = store.among(BlindOutput, "output_id", (t.output_id for t in allowed if t.output_id))
        texts = {output.output_id: (output.conversation, output.rubric) for output in outputs}
        texts |= {sample.sample_id: (sample.conversation, ()) for sample in samples}
        yield from (Subject(task, *texts[task.subject_id]) for task in part if task.subject_id in texts)


def require_markable(store: Store, task: TaskRow, judgement: Judgement) -> None:
    """A mark on anything but the assistant's message would cut the case in the wrong place."""
    if judgement.wrong_at is None:
        return
    if (subject := next(subjects(store, [task]), None)) is None:
        raise Conflict("The task's text is no longer shown, so no turn of it can be marked.")
    if judgement.wrong_at not in (markable := subject.markable()):
        nearest = sorted(sorted(markable, key=lambda at: abs(at - (judgement.wrong_at or 0)))[:_NAMED])
        hint = f"such as {', '.join(map(str, nearest))}" if nearest else "and this task has none"
        raise BadInput(f"wrong_at must be the index, from 0, of a message of the assistant, {hint}")


def read_subject(caller: Caller, task: Task) -> Subject | None:
    subject = next(subjects(caller.context.store, [task.row]), None)
    if subject:
        caller.audit("task.read", [task.row.subject_id])
    return subject
