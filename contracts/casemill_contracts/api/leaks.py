"""Words that redaction missed: flags on them, decisions, and how often that happens."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from casemill_contracts.api.assembly import Moment
from casemill_contracts.api.base import Arguments, Reply
from casemill_contracts.api.leases import Leak, PrivacyFlag

LeakState = Literal["flagged", "confirmed", "removed", "rejected", "stopped"]
LeakAction = Literal["confirm", "reject", "stop"]


class NewLeak(PrivacyFlag):
    id: str = Field(min_length=1, max_length=1000)
    """Of the sample or the request in which the words were seen."""
    app: str | None = None
    """If several applications use the request's id."""


class LeakDecision(Arguments):
    action: LeakAction
    anyway: bool = False
    """Confirms a flag that is `broad`."""


class LeakFacts(Reply):
    leak_id: str
    state: LeakState = "flagged"
    """`confirmed` while the words are being removed. `stopped` words stay in later traffic."""
    kind: Leak
    sample_id: str
    """Where they were seen. Every request has such an id, whether or not it is a sample."""
    flagged_by: str
    flagged_at: datetime
    decided_by: str = ""
    decided_at: datetime | None = None
    removed_at: datetime | None = None
    """When they were off the disk."""
    ordinary: bool = False
    """They are all in the dictionary, and so may mean something else elsewhere."""
    searched: int | None = None
    """How many requests had text. Null until all stored text has been searched."""
    rows: dict[str, int] = {}
    """How many rows held the words, by table."""


class ListedLeak(LeakFacts):
    requests: int
    """How many requests hold the words, or did."""
    samples: int
    written_cases: int
    broad: bool
    """It reaches so much that confirming needs `anyway`."""


class LeakExcerpt(Reply):
    before: str
    words: str
    after: str


class ShownLeak(ListedLeak):
    excerpts: list[LeakExcerpt] = []
    """The words in the flagged request, for as long as its text holds them."""


class LeakReceipt(Reply):
    leak_id: str


class LeakPeriod(Arguments):
    since: Moment = None
    until: Moment = None


class LeakRate(Reply):
    """The share of all requests in which a labeler would see personal data."""

    estimate: float | None
    """Null while most of the traffic is in strata of which nobody has read a sample."""
    low: float
    high: float
    read: int
    """The random samples behind it: those that a person labelled or flagged."""
    leaks: int
    """How many of those had a leak. Each is weighted, so their share is not the estimate."""
    undecided: int
    """How many of the leaks await a curator."""
    gaps: int
    """Random samples that were passed over, and could be either."""
    requests: int
    """How many requests the estimate speaks for."""
