"""What other services may use of access."""

from casemill.admin.access.signin import first_signin_url

__all__ = ["first_signin_url"]
