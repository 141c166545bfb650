"""The guideline in force, and the earlier ones under which work may still be open.

It comes from the settings until a lead edits it. An edit stands until the settings themselves change, and then
only the part that changed there replaces it.
"""

import logging
import math
import threading
import time
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from itertools import count

from casemill.lib.errors import BadInput, Conflict
from casemill.lib.ids import content_hash
from casemill.platform.settings.labeling import LabelingSettings
from casemill.platform.stage import Context
from casemill.platform.web.auth import Caller
from casemill.review.labeling.tables.guidelines import GuidelineRow
from casemill_contracts.api.labels import Judgement
from casemill_contracts.api.team import Guideline, GuidelineEdit

log = logging.getLogger(__name__)

_FRESH_SECONDS = 1.0
"""How long another process may go on with the guideline that was just replaced."""


class Guidelines:
    """Making it records the guideline of the settings. One version never names two texts or two sets of codes."""

    def __init__(self, context: Context) -> None:
        self._context, self._store = context, context.store
        self._editing = threading.Lock()
        self._stored: list[GuidelineRow] = []
        self._fresh_until = -math.inf
        settings, recorded = context.settings.labeling, self._recorded()
        self._settings = _settings_hashes(settings)
        self._at_start = wanted = _of_settings(settings, recorded, self._next_moment())
        if wanted.version not in {row.version for row in recorded}:
            if wanted.version != wanted.declared:
                log.warning(
                    "The guideline or its codes changed while labeling.guideline_version did not. "
                    "New labels are stored under version %s.",
                    wanted.version,
                )
            self._write(wanted)

    @property
    def current(self) -> GuidelineRow:
        return _latest_edit(self._recorded(), self._settings) or self._at_start

    def listed(self) -> list[Guideline]:
        latest, current = {row.version: row for row in self._rows()}, self.current.version
        return [Guideline(**dict(row), current=name == current) for name, row in latest.items()]

    def named(self, version: str) -> GuidelineRow:
        """What to show under a version. Where its text was not recorded, that is empty and the codes are today's."""
        current = self.current
        found = next((row for row in (current, *self._recorded()) if row.version == version), None)
        return found or current.model_copy(update={"version": version, "declared": version, "text": ""})

    def codes_ever(self) -> list[str]:
        """Today's first."""
        return list(dict.fromkeys(code for row in (self.current, *self._rows()) for code in row.codes))

    def require_codes(self, judgement: Judgement) -> None:
        """A code stays valid once it has been offered, so earlier forms, sheets and exports still load."""
        offered = self.current.codes
        earlier = set(judgement.codes) - set(offered)
        if earlier and not earlier <= set(self.codes_ever()):
            raise BadInput(f"unknown failure code; use {', '.join(offered)}, or add yours to the guideline")

    def edit(self, caller: Caller, edit: GuidelineEdit) -> GuidelineRow:
        """Put a new version in force. Sending what is in force already changes nothing."""
        content = self._redacted(edit)
        with self._editing:
            self._fresh_until = -math.inf
            current = self.current
            if current.model_dump(include=set(content)) == content:
                return current
            if edit.based_on != current.version:
                raise Conflict(
                    f"The guideline was changed by {current.by or 'the settings'} after you opened it, so nothing "
                    f"was saved. Read version {current.version}, and then make your change again."
                )
            # Not "2", which the settings may want next, nor "1.10", which a spreadsheet reads as 1.1.
            declared, taken = self._context.settings.labeling.guideline_version, self._rows()
            names = (f"{declared[:33]}-r{number}" for number in count(2))
            version = next(name for name in names if all(name != row.version for row in taken))
            made = {"version": version, "declared": declared, "by": caller.name, "edited": True}
            row = GuidelineRow.model_validate(
                made | content | self._settings | {"since": self._next_moment()}
            )
            caller.audit("guideline.edit", [version])
            self._write(row)
            return row

    def _redacted(self, edit: GuidelineEdit) -> dict[str, object]:
        """Only what is new: the settings may well name the application's own address or phone number."""
        redactor, rows = self._context.redactor, (self.current, *self._rows())
        known = {
            line.strip() for row in rows for line in (*row.text.splitlines(), *row.descriptions.values())
        }

        def redacted(line: str) -> str:
            return line if line.strip() in known else redactor.text(line, deep=True)

        for number, code in enumerate(edit.codes, 1):
            if code not in self.codes_ever() and redactor.identifier(code) != code:
                raise BadInput(f"Code number {number} looks like personal data or a sentence. Rename it.")
        return {
            "text": "\n".join(map(redacted, edit.text.splitlines())),
            "codes": edit.codes,
            "descriptions": {code: redacted(text) for code, text in edit.descriptions.items() if text},
        }

    def _rows(self) -> list[GuidelineRow]:
        if (now := time.monotonic()) >= self._fresh_until:
            read = self._store.where(GuidelineRow, "1 ORDER BY recovered DESC, since, version")
            # Rows are only added, so a shorter list was read before an edit that another thread has seen.
            self._stored, self._fresh_until = max(read, self._stored, key=len), now + _FRESH_SECONDS
        return self._stored

    def _recorded(self) -> list[GuidelineRow]:
        return [row for row in self._rows() if not row.recovered]

    def _write(self, row: GuidelineRow) -> None:
        self._store.insert([row])
        self._fresh_until = -math.inf
        self._rows()

    def _next_moment(self) -> datetime:
        """The newest version wins, even if the clock was set back."""
        return max(
            [self._context.now(), *(row.since + timedelta(microseconds=1) for row in self._recorded())]
        )


def current_guideline(context: Context) -> GuidelineRow:
    return context.shared(Guidelines).current


def _settings_hashes(settings: LabelingSettings) -> dict[str, str]:
    """Wrapping the lines anew, or giving the codes other keys, makes no other guideline."""
    parts = {
        "settings_version": settings.guideline_version,
        "settings_text": settings.guideline.split(),
        "settings_codes": [sorted(set(settings.codes)), settings.descriptions],
    }
    return {name: content_hash(part)[:16] for name, part in parts.items()}


def _latest_edit(recorded: Sequence[GuidelineRow], hashes: Mapping[str, str]) -> GuidelineRow | None:
    """Of those made under the same settings."""
    edits = (row for row in reversed(recorded) if row.edited)
    return next((row for row in edits if all(getattr(row, n) == value for n, value in hashes.items())), None)


def _of_settings(settings: LabelingSettings, recorded: Sequence[GuidelineRow], now: datetime) -> GuidelineRow:
    """The guideline that these settings put in force, under a version that names nothing else."""
    hashes, version = _settings_hashes(settings), settings.guideline_version
    if edit := _latest_edit(recorded, hashes):
        return edit
    own = {"text": settings.guideline, "codes": settings.codes, "descriptions": settings.descriptions}
    row = GuidelineRow.model_validate({"version": version, "declared": version, "since": now} | own | hashes)
    if recorded and (last := recorded[-1]).edited:

        def changed(part: str, *fields: str) -> bool:
            """A setting that was taken out, or whose default a release changed, undoes no edit."""
            return getattr(last, part) != hashes[part] and not settings.model_fields_set.isdisjoint(fields)

        kept = set() if changed("settings_text", "guideline") else {"text"}
        kept |= set() if changed("settings_codes", "codes", "descriptions") else {"codes", "descriptions"}
        if kept == own.keys() and not changed("settings_version", "guideline_version"):
            return last
        described = {code: text for code, text in last.descriptions.items() if code in row.codes}
        update = {"descriptions": described | row.descriptions, "edited": True}
        row = row.model_copy(update=update | last.model_dump(include=kept))
    if any(each.version == version and _digest(each) != _digest(row) for each in recorded):
        # From the content, so that every process and every start arrives at the same name.
        row = row.model_copy(update={"version": f"{version[:31]}-{_digest(row)}"})
    return row


def _digest(guideline: GuidelineRow) -> str:
    return content_hash([guideline.text.split(), sorted(set(guideline.codes)), guideline.descriptions])[:8]
