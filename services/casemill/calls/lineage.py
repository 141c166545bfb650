"""What an id came from and led to."""

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.lineage import LineageEntry


class LineageCalls(Calls):
    def of(self, id_: str) -> Rows[LineageEntry]:
        return self._rows(LineageEntry, "GET /v1/lineage", query={"id": id_})
