"""The cases that deserve a look, side by side. Their text is read from the run, and is in no report."""

import re
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple

from casemill.lib.errors import NotFound
from casemill.lib.formatting.reasons import reason_words
from casemill.lib.graders.wording import problems
from casemill.platform.web.auth import Caller
from casemill.release.gate import tables as reports
from casemill.release.gate.replayed import ReplayedRun
from casemill.release.gate.tables import ReportCase
from casemill.release.gate.view import ShownReport
from casemill.release.replay.public import ResultRow
from casemill_contracts.api.access import Role
from casemill_contracts.api.replay import SIDES
from casemill_contracts.chat import Message

_LONGEST_TEXT = 6000
_MOST_TOKENS_COMPARED = 600
_MOST_IDS_IN_A_QUERY = 1000
_TOKEN = re.compile(r"[A-Za-z0-9_À-ɏ']+\s*|.\s*", re.DOTALL)


class Piece(NamedTuple):
    text: str
    differs: bool


class Answer(NamedTuple):
    pieces: list[Piece]
    faults: list[str]
    """The checks that it did not pass."""


@dataclass(frozen=True)
class SideBySide:
    case: ReportCase
    question: str = ""
    answers: tuple[Answer, ...] = ()
    """The baseline's and the candidate's, for those who may read text."""


def side_by_side(
    caller: Caller, view: ShownReport, limit: int, offset: int = 0
) -> tuple[list[SideBySide], bool]:
    """One page of them, and whether more follow."""
    cases = reports.changed_cases(caller.context.store, view.row.report_id, limit + 1, offset)
    cases, more = cases[:limit], len(cases) > limit
    if (run := readable_run(caller, view, cases)) is None:
        return [SideBySide(case) for case in cases], more
    found = []
    for case in cases:
        if (frozen := run.cases.get(case.case_id)) is None:
            found.append(SideBySide(case))
            continue
        results = [telling(run.results_at(frozen, side)) for side in SIDES]
        texts = highlight(*(_transcript(result) for result in results))
        blind = view.report.configurations is None
        answers = tuple(
            Answer(text, faults_of(each, blind)) for text, each in zip(texts, results, strict=True)
        )
        found.append(SideBySide(case, _cut(frozen.conversation.user_text), answers))
    return found, more


def readable_run(caller: Caller, view: ShownReport, cases: list[ReportCase]) -> ReplayedRun | None:
    """The report's run, if it is as it was judged and the caller may read. Show only these cases: they are audited."""
    current = not any(mark.kind == "superseded" for mark in view.standing.marks)
    if view.row.run_id and current and caller.may(Role.CURATOR, Role.RELEASE):
        with suppress(NotFound):
            only = [case.case_id for case in cases] if len(cases) <= _MOST_IDS_IN_A_QUERY else None
            run = ReplayedRun(caller.context.store, view.row.run_id, only)
            caller.audit("report.read", (case.sample_id or case.case_id for case in cases))
            return run
    return None


def telling(attempts: list[ResultRow | None]) -> ResultRow | None:
    """The worst attempt."""
    return min(
        filter(None, attempts), key=lambda each: (not each.critical, each.status == "passed"), default=None
    )


def _transcript(result: ResultRow | None) -> str:
    replies: list[Message] = result.output.replies if result and result.output else []
    lines = []
    for reply in replies:
        lines += [reply.content] if reply.content else []
        lines += (f"→ {call.function.name}({call.function.arguments})" for call in reply.tool_calls)
    return _cut("\n".join(lines))


def faults_of(result: ResultRow | None, blind: bool) -> list[str]:
    if result is None:
        return []
    faults = problems(result)
    # An engine's error often names its model.
    return faults or list(
        filter(None, [reason_words(result.reason).capitalize(), "" if blind else result.detail])
    )


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def highlight(old: str, new: str) -> tuple[list[Piece], list[Piece]]:
    """Both texts, cut into the stretches that they share and those that they do not."""
    left, right = _TOKEN.findall(old), _TOKEN.findall(new)
    matcher = SequenceMatcher(None, [each.strip() for each in left], [each.strip() for each in right])
    # Marking nearly everything helps nobody, and comparing long texts takes quadratic time.
    if max(len(left), len(right)) > _MOST_TOKENS_COMPARED or matcher.ratio() < 0.4:
        return [Piece(old, False)], [Piece(new, False)]
    steps = matcher.get_opcodes()
    return (
        [Piece("".join(left[i:j]), tag != "equal") for tag, i, j, _, _ in steps if i < j],
        [Piece("".join(right[i:j]), tag != "equal") for tag, _, _, i, j in steps if i < j],
    )
