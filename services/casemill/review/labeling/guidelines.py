"""The guideline in force, and the earlier ones under which work may still be open."""

import logging

from casemill.lib.errors import BadInput
from casemill.lib.ids import content_hash
from casemill.platform.stage import Context
from casemill.review.labeling.tables.guidelines import GuidelineRow
from casemill_contracts.api.labels import Judgement
from casemill_contracts.api.team import Guideline

log = logging.getLogger(__name__)


class Guidelines:
    """Making it records the guideline of the settings. One version never names two texts or two sets of codes."""

    def __init__(self, context: Context) -> None:
        self._store, settings = context.store, context.settings.labeling
        version = settings.guideline_version
        self.current = GuidelineRow(
            version=version,
            declared=version,
            text=settings.guideline,
            codes=settings.codes,
            since=context.now(),
        )
        recorded = {row.version: row for row in self._rows() if not row.recovered}
        if version in recorded and _digest(recorded[version]) != _digest(self.current):
            # From the content, so that every process and every start arrives at the same name.
            version = f"{version[:31]}-{_digest(self.current)}"
            self.current = self.current.model_copy(update={"version": version})
            log.warning(
                "The guideline or its codes changed while labeling.guideline_version did not. "
                "New labels are stored under version %s.",
                version,
            )
        if version not in recorded:
            self._store.insert([self.current])

    def _rows(self) -> list[GuidelineRow]:
        return self._store.where(GuidelineRow, "1 ORDER BY recovered DESC, since, version")

    def listed(self) -> list[Guideline]:
        latest = {row.version: row for row in self._rows()}
        return [Guideline(**dict(row), current=name == self.current.version) for name, row in latest.items()]

    def named(self, version: str) -> GuidelineRow:
        """What to show under a version. Where its text was not recorded, that is empty and the codes are today's."""
        if version == self.current.version:
            return self.current
        found = self._store.first(
            GuidelineRow, "version = {version:String} AND NOT recovered", version=version
        )
        return found or self.current.model_copy(update={"version": version, "declared": version, "text": ""})

    def codes_ever(self) -> list[str]:
        """Today's first."""
        return list(dict.fromkeys(code for row in (self.current, *self._rows()) for code in row.codes))

    def require_codes(self, judgement: Judgement) -> None:
        """A code stays valid once it has been offered, so earlier forms, sheets and exports still load."""
        earlier = set(judgement.codes) - set(self.current.codes)
        if earlier and not earlier <= set(self.codes_ever()):
            known = ", ".join(self.current.codes)
            raise BadInput(f"unknown failure code; use {known}, or add yours to labeling.codes")


def _digest(guideline: GuidelineRow) -> str:
    """Wrapping the lines anew, or giving the codes other keys, makes no other guideline."""
    return content_hash([guideline.text.split(), sorted(set(guideline.codes))])[:8]
