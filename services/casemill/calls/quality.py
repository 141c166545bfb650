"""The estimate of the pass rate, and what to fix first."""

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.failures import FailureQuery, Failures
from casemill_contracts.api.quality import QualityQuery, SliceQuality


class QualityCalls(Calls):
    def slices(self, query: QualityQuery | None = None) -> Rows[SliceQuality]:
        """The first row is all traffic."""
        return self._rows(SliceQuality, "GET /v1/quality", query=query)

    def failures(self, query: FailureQuery | None = None) -> Failures:
        return self._one(Failures, "GET /v1/failures", query=query)
