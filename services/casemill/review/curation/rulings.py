"""What people have decided about a case, read from its history. No check or new version changes that."""

from collections.abc import Collection, Sequence
from itertools import takewhile

from casemill.lib.ids import content_hash
from casemill.review.curation.tables.cases import DecisionRow
from casemill_contracts.api.cases import CheckResult, Match

AUTOMATIC = "casemill"
"""Who decided, when no person did."""

History = Sequence[DecisionRow]
"""A case's decisions, by version and then by time."""


def author(name: str) -> str:
    """A token may have any name, and its decisions must not pass for automatic ones."""
    return f"{name} (token)" if name == AUTOMATIC else name


def up_to(history: History, version: int) -> History:
    return [each for each in history if each.case_version <= version]


def _without_proposals(history: History) -> History:
    """A version starts as a candidate. One that a person makes a candidate again has been restored."""
    return [
        each
        for at, each in enumerate(history)
        if each.state != "candidate" or (at and history[at - 1].key == each.key and each.by != AUTOMATIC)
    ]


def exclusion(history: History) -> DecisionRow | None:
    """The retirement, or the person's rejection, that keeps the case out until it is restored."""
    decided = _without_proposals(history)
    if not decided or (last := decided[-1]).state not in ("rejected", "retired"):
        return None
    # The checks go on running, and repeat its state and reason.
    same = list(takewhile(lambda each: (each.state, each.reason) == (last.state, last.reason), decided[::-1]))
    by_hand = [each for each in same if each.by != AUTOMATIC]
    return by_hand[-1] if by_hand else last if last.state == "retired" else None


def acceptance(history: History, versions: Collection[int]) -> DecisionRow | None:
    """A person's last word on the case, if it accepted one of these versions."""
    last = next((each for each in _without_proposals(history)[::-1] if each.by != AUTOMATIC), None)
    return last if last and last.state == "accepted" and last.case_version in versions else None


def uncleared(matches: Sequence[Match], accepted: DecisionRow | None) -> list[Match]:
    """The matches with corpora that the acceptance does not cover."""
    seen = {match.label for match in accepted.matches} if accepted else set()
    if accepted and not accepted.all_languages:
        seen.update(accepted.corpora)  # a search that came later does not overrule the person
    return [match for match in matches if match.corpus and (match.blocks or match.label not in seen)]


def unanswered(
    checks: Sequence[CheckResult], matches: Sequence[Match], accepted: DecisionRow | None
) -> list[CheckResult]:
    """The checks, without the doubts that a person has answered by accepting the case."""
    if accepted is None:
        return list(checks)

    def holdouts(found: Sequence[Match]) -> set[str]:
        counted = (match for match in found if accepted.all_languages or not match.languages)
        return {match.case_id for match in counted if match.source == "holdout"}

    def answered(check: CheckResult) -> bool:
        if check.name == "contamination":
            return not uncleared(matches, accepted)
        if check.name == "duplicates":
            return holdouts(matches) <= holdouts(accepted.matches)
        return check in accepted.checks

    return [check for check in checks if check.outcome != "review" or not answered(check)]


def revision(history: History, shown: DecisionRow) -> str:
    """Changes with whatever a decision rests on, and not with a later corpus that matches nothing."""
    doubts = [(c.name, c.outcome) for c in shown.checks if c.outcome not in ("passed", "not_checked")]
    matches = sorted({(match.label, match.case_id) for match in shown.matches})
    by_hand = sum(each.by != AUTOMATIC for each in history)
    facts = [shown.key, history[-1].case_version, by_hand, shown.state, doubts, matches]
    return content_hash(facts)[:16]
