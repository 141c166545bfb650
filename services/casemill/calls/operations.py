"""The pipeline's state, its dead letters, and the checks of an installation."""

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.operations import Alive, DeadLetter, Discarded, Finding, Redriven, Settlement


class OperationsCalls(Calls):
    def ready(self) -> Alive:
        return self._one(Alive, "GET /readyz")

    def settle(self, wait_id: str | None = None) -> Settlement:
        """It waits up to 20 seconds. `Client.settle` waits to the end."""
        return self._one(Settlement, "POST /v1/settle", query={"wait_id": wait_id})

    def doctor(self) -> Rows[Finding]:
        return self._rows(Finding, "GET /v1/doctor")

    def dead_letters(self) -> Rows[DeadLetter]:
        return self._rows(DeadLetter, "GET /v1/dead-letters")

    def redrive(self, step: str | None = None) -> Redriven:
        return self._one(Redriven, "POST /v1/dead-letters/redrive", query={"step": step})

    def discard(self, step: str | None = None) -> Discarded:
        return self._one(Discarded, "POST /v1/dead-letters/discard", query={"step": step})
