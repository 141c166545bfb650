"""What a labeler is shown. It says nothing of why the task was drawn, or of what others think."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from casemill.platform.db.store import Store
from casemill.review.labeling.tables.outputs import BlindOutput
from casemill.review.labeling.tables.tasks import TaskRow, showable
from casemill.review.labeling.tool_text import readable
from casemill.traffic.redaction.public import SampleRow
from casemill_contracts.api.leases import TaskText
from casemill_contracts.chat import Conversation, Message

_AT_ONCE = 50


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
        """The tools that were offered or called."""
        called = (call.function.name for message in self.conversation.messages for call in message.tool_calls)
        functions = (tool.get("function") for tool in self.conversation.tools)
        offered = (str(each.get("name", "")) for each in functions if isinstance(each, dict))
        return sorted({*called, *offered} - {""})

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
