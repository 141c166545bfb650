"""The recognizers that Presidio has for one country's ids."""

from collections.abc import Collection
from typing import Any

from presidio_analyzer import EntityRecognizer, predefined_recognizers

from casemill.lib.errors import BadInput
from casemill.privacy.plugins.guards import guarded

PREDEFINED: dict[str, Any] = {
    name: each
    for name, each in vars(predefined_recognizers).items()
    if isinstance(each, type) and issubclass(each, EntityRecognizer)
}
_SYNONYMS = {"gb": "uk"}


def of_countries(countries: Collection[str]) -> list[EntityRecognizer]:
    known = {each.COUNTRY_CODE for each in PREDEFINED.values() if each.COUNTRY_CODE}
    wanted = {_SYNONYMS.get(code, code) for code in countries}
    if unknown := sorted(wanted - known):
        raise BadInput(
            f"privacy.countries: Presidio has no recognizers for `{unknown[0]}`. It has them for "
            f"{', '.join(sorted(known))}. Chinese ids are built in."
        )
    return [guarded(each()) for each in PREDEFINED.values() if each.COUNTRY_CODE in wanted]
