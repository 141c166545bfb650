import re
from typing import Annotated

from pydantic import AfterValidator, StringConstraints

from casemill.platform.settings.section import Section
from casemill.privacy.rules import Rules


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


TypeName = Annotated[str, StringConstraints(to_upper=True, pattern=r"^[A-Za-z][A-Za-z0-9_]{0,39}$")]
Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class PrivacySettings(Section):
    patterns: dict[TypeName, Annotated[str, AfterValidator(_compiles)]] = {}
    """More to remove, as a regular expression for each type of your own: `EMPLOYEE_ID = 'EMP-\\d{6}'`.
    If it has a group named `value`, only that group is removed."""
    deny: tuple[Phrase, ...] = ()
    """Words and phrases that are always removed, in any letter case."""
    allow: tuple[Phrase, ...] = ()
    """Words and phrases that are never removed, such as your assistant's name or your support line."""
    organisations: tuple[Phrase, ...] = ()
    """Tenants that are companies, spelt as the application sends them. They are stored and shown by name even if
    that looks like a person's, such as `Robert Bosch`. In text such a name is still removed, unless in `allow`."""

    @property
    def rules(self) -> Rules:
        return Rules(self.patterns, self.deny, self.allow, self.organisations)
