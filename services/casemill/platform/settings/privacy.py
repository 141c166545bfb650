import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, StringConstraints

from casemill.platform.settings.section import Section
from casemill.privacy.rules import Plugins, Rules


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


TypeName = Annotated[str, StringConstraints(to_upper=True, pattern=r"^[A-Za-z][A-Za-z0-9_]{0,39}$")]
Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Country = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]


class PrivacySettings(Section):
    patterns: dict[TypeName, Annotated[str, AfterValidator(_compiles)]] = {}
    """Your own types of value to remove, each with a regular expression: `EMPLOYEE_ID = 'EMP-\\d{6}'`.
    If it has a group named `value`, only that group is removed."""
    deny: tuple[Phrase, ...] = ()
    """Words and phrases that are always removed, in any letter case."""
    allow: tuple[Phrase, ...] = ()
    """Words and phrases that are never removed, such as your assistant's name or your support line."""
    organisations: tuple[Phrase, ...] = ()
    """Tenants that are companies, spelt as the application sends them. They are stored and shown by name even if
    that looks like a person's, such as `Robert Bosch`. In text such a name is still removed, unless in `allow`."""
    countries: tuple[Country, ...] = ()
    """Countries whose ids the deep pass also removes, with Presidio's recognizers for them: `["de", "in"]`."""
    recognizer_files: tuple[Path, ...] = ()
    """Files of recognizers in Presidio's YAML format, which the deep pass also runs."""
    ner_models: tuple[Phrase, ...] = ()
    """Models with which the deep pass also looks for names: a Hugging Face token-classification model in ONNX
    form, by name or folder, or a spaCy model that you installed, by name or folder."""
    ner_labels: dict[Phrase, TypeName] = {}
    """Labels of those models to remove besides people's names, each with its placeholder's type: `LOC = "PLACE"`."""

    @property
    def rules(self) -> Rules:
        plugins = Plugins(self.countries, self.recognizer_files, self.ner_models, self.ner_labels)
        return Rules(self.patterns, self.deny, self.allow, self.organisations, plugins)
