"""Which cases belong together, and the split that each group goes to."""

from collections.abc import Collection, Iterable, Mapping

from casemill.lib.ids import content_hash, derive_id
from casemill.review.curation.tables.cases import CaseSummary
from casemill_contracts.api.snapshots import Split


def groups(cases: Iterable[CaseSummary], *, by_user: bool) -> dict[str, str]:
    """Each case's group, named after its first case. Sessions, parents and near-duplicates tie cases.

    Splits also keep a user's cases together. As evidence, one user's sessions count apart.
    """
    leaders: dict[tuple[str, str], tuple[str, str]] = {}

    def leader(node: tuple[str, str]) -> tuple[str, str]:
        while (above := leaders.setdefault(node, node)) != node:
            leaders[node] = leaders[above]
            node = above
        return node

    cases = list(cases)
    for case in cases:
        ties = [("case", other) for other in (case.parent_id, *case.near)]
        ties += [("session", case.session_id), ("user", case.user_id if by_user else "")]
        for tie in ties:
            if tie[1]:
                leaders[leader(tie)] = leader(("case", case.case_id))
    names: dict[tuple[str, str], str] = {}
    return {
        case.case_id: names.setdefault(leader(("case", case.case_id)), derive_id("grp", case.case_id))
        for case in cases
    }


def assign(
    group_of: Mapping[str, str], shares: Mapping[str, float], sealed: Collection[str], seen: Collection[str]
) -> dict[str, Split]:
    """Each case's split. A sealed case's group stays in the holdout, and a seen case's never enters it.

    A new case that ties such groups together would leak one into the other, so it gets no split.
    """
    held, open_ = ({group_of[case] for case in side if case in group_of} for side in (sealed, seen))
    splits: dict[str, Split] = {}
    for case, group in group_of.items():
        if group in held and group in open_ and case not in sealed and case not in seen:
            continue
        draw = int(content_hash(group)[:13], 16) / 16**13
        if case in sealed or (group not in open_ and (group in held or draw < shares.get("holdout", 0))):
            splits[case] = "holdout"
        else:
            splits[case] = "calibration" if draw >= 1 - shares.get("calibration", 0) else "dev"
    return splits
