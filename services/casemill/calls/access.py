"""Tokens and the audit log."""

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.access import (
    AuditEntry,
    AuditFilter,
    Grant,
    NewToken,
    Revoked,
    SigninLink,
    Token,
    TokenSecret,
)


class AccessCalls(Calls):
    def create_token(self, grant: NewToken) -> TokenSecret:
        return self._one(TokenSecret, "POST /v1/tokens", body=grant)

    def create_link(self, grant: Grant) -> SigninLink:
        return self._one(SigninLink, "POST /v1/signin-links", body=grant)

    def tokens(self) -> Rows[Token]:
        return self._rows(Token, "GET /v1/tokens")

    def revoke(self, name: str) -> Revoked:
        return self._one(Revoked, "DELETE /v1/tokens/{}", name)

    def audit(self, wanted: AuditFilter | None = None) -> Rows[AuditEntry]:
        return self._rows(AuditEntry, "GET /v1/audit", query=wanted)
