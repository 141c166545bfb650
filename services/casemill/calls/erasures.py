"""Erasing a person's data."""

from casemill.calls.http import Calls
from casemill_contracts.api.erasure import ErasureReceipt, ErasureSubject


class ErasureCalls(Calls):
    def preview(self, subject: ErasureSubject) -> ErasureReceipt:
        return self._one(ErasureReceipt, "POST /v1/erasures/preview", body=subject)

    def order(self, subject: ErasureSubject) -> ErasureReceipt:
        return self._one(ErasureReceipt, "POST /v1/erasures", body=subject)

    def receipt(self, erasure_id: str) -> ErasureReceipt:
        return self._one(ErasureReceipt, "GET /v1/erasures/{}", erasure_id)
