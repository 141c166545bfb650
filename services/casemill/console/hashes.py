"""What a hash stands for, where nothing says which kind of thing it is."""

from typing import Any

from casemill.platform.db.hashes import Hashed, only_choice
from casemill.platform.db.store import Store
from casemill.release.gate.public import REPORTS
from casemill.release.replay.public import RUNS
from casemill.review.curation.public import CORPORA, SNAPSHOTS
from casemill.review.judges.public import JOBS, JUDGES

_PAGES: dict[Hashed[Any], str] = {
    SNAPSHOTS: "/snapshots/{}",
    RUNS: "/runs/{}",
    REPORTS: "/reports/{}",
    JUDGES: "/judges#{}",
    JOBS: "/judges/jobs/{}",
    CORPORA: "/cases#corpora",
}
_FEWEST_DIGITS = 7
"""A shorter one is more likely a word or a number."""


def by_hash(store: Store, typed: str) -> tuple[str, str] | None:
    """The id, and the address of its page."""
    found = {id_: path for kind, path in _PAGES.items() for id_ in kind.ids(store, typed, _FEWEST_DIGITS)}
    return (id_, found[id_].format(id_)) if (id_ := only_choice(found)) else None
