"""The estimate of the pass rate."""

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.quality import QualityQuery, SliceQuality


class QualityCalls(Calls):
    def slices(self, query: QualityQuery | None = None) -> Rows[SliceQuality]:
        """The first row is all traffic."""
        return self._rows(SliceQuality, "GET /v1/quality", query=query)
