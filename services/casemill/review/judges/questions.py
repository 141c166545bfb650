"""The two questions that a judge answers: whether a criterion holds, and which of two replies is better."""

from collections.abc import Sequence

from casemill.lib.graders.wording import describe
from casemill.review.judges import prompts
from casemill.review.judges.session import JudgeSession, Owner
from casemill.review.judges.tables.verdicts import VerdictRow
from casemill_contracts.chat import Conversation, Message, Passage
from casemill_contracts.checks import RubricCheck
from casemill_contracts.outputs import Grade


def reply_of(conversation: Conversation) -> tuple[Message, ...]:
    """All that follows the opening: replies, with the tool results and user turns between them."""
    return conversation.messages[len(conversation.opening) :]


def grade_line(
    session: JudgeSession,
    owner: Owner,
    conversation: Conversation,
    check: RubricCheck,
    required: bool,
    passages: Sequence[Passage] = (),
) -> Grade:
    """A forbidden line is asked as it stands and its answer turned round, since models stumble on negation."""
    material = prompts.record(conversation, conversation.opening, passages)
    material |= {"reply": prompts.turns(reply_of(conversation)), "criterion": check.text}
    verdict = session.ask(owner, session.judge.rubric, material)
    passed = {"yes": required, "no": not required}.get(verdict.answer)
    return as_grade(verdict, describe(check, required), passed)


def both_orders(
    session: JudgeSession, owner: Owner, one: Conversation, other: Conversation, criteria: Sequence[str]
) -> tuple[VerdictRow, VerdictRow]:
    """Verdicts on two continuations of one opening: with `one` as reply A, and with `other` as reply A."""

    def ask(first: Conversation, second: Conversation) -> VerdictRow:
        replies = {"reply_A": prompts.turns(reply_of(first)), "reply_B": prompts.turns(reply_of(second))}
        material = prompts.record(one, one.opening) | replies | {"criteria": [*criteria]}
        return session.ask(owner, session.judge.pairwise, material)

    return ask(one, other), ask(other, one)


def as_grade(verdict: VerdictRow, check: str, passed: bool | None) -> Grade:
    return Grade(
        grader="rubric",
        check=check,
        passed=passed,
        note=verdict.reason,
        evidence=verdict.evidence,
        judge=verdict.judge_id,
        judge_model=verdict.model,
        invalid=verdict.answer == "invalid",
    )
