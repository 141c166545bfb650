"""Words that redaction missed."""

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.leaks import (
    LeakDecision,
    LeakPeriod,
    LeakRate,
    LeakReceipt,
    ListedLeak,
    NewLeak,
    ShownLeak,
)


class LeakCalls(Calls):
    def flag(self, wanted: NewLeak) -> LeakReceipt:
        return self._one(LeakReceipt, "POST /v1/leaks", body=wanted)

    def list(self) -> Rows[ListedLeak]:
        return self._rows(ListedLeak, "GET /v1/leaks")

    def get(self, leak_id: str) -> ShownLeak:
        return self._one(ShownLeak, "GET /v1/leaks/{}", leak_id)

    def decide(self, leak_id: str, decision: LeakDecision) -> ListedLeak:
        return self._one(ListedLeak, "POST /v1/leaks/{}/decisions", leak_id, body=decision)

    def rate(self, period: LeakPeriod | None = None) -> LeakRate:
        return self._one(LeakRate, "GET /v1/leak-rate", query=period)
