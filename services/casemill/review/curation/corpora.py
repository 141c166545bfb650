"""Registering a corpus in batches, and withdrawing one."""

import threading
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import NamedTuple

from casemill.lib.errors import BadInput, Conflict, NotFound
from casemill.lib.ids import content_hash
from casemill.platform.db.mutations import wait_for_old_parts
from casemill.platform.db.table import Row
from casemill.platform.settings.curation import MAX_DOCUMENT_CHARS
from casemill.platform.stage import Context, Outcome, Ref
from casemill.review.curation import passages
from casemill.review.curation.fingerprints import NormalizedText, fingerprint
from casemill.review.curation.indexing import Indexer
from casemill.review.curation.links import led_to
from casemill.review.curation.tables import corpora
from casemill.review.curation.tables.cases import CaseRow
from casemill.review.curation.tables.corpora import CorpusVersionRow, PassageRow
from casemill.review.curation.vectors import VectorCache
from casemill_contracts.api.corpora import CorpusUse, Document
from casemill_contracts.events.corpora import CorpusAdded

_ABANDONED_AFTER = timedelta(days=1)


def origins_of(document: Document) -> tuple[str, ...]:
    ids = [("sample", document.sample_id), ("request", document.request_id), ("session", document.session_id)]
    ids += [("case", document.case_id), ("case", document.parent_id)]
    return tuple(content_hash(each)[:32] for each in ids if each[1])


def redacted(context: Context, document: Document) -> Document:
    """As the same text and ids would be stored, had they come as traffic."""
    if sum(map(len, document.turns)) > MAX_DOCUMENT_CHARS:
        raise BadInput(f"The text on line {document.line} is longer than {MAX_DOCUMENT_CHARS:,} characters.")
    changes: dict[str, object] = {"turns": [context.redactor.text(turn) for turn in document.turns]}
    if document.session_id and not document.session_id.startswith("h_"):
        changes["session_id"] = context.key.pseudonym(document.session_id)
    for name in ("sample_id", "request_id", "case_id"):
        if value := getattr(document, name):
            changes[name] = context.redactor.identifier(value)
    return document.model_copy(update=changes)


class Committed(NamedTuple):
    version: CorpusVersionRow
    new: bool
    fault: str
    """Why it could not be embedded."""


class CorpusRegistry:
    """The one writer of corpus versions."""

    def __init__(self, context: Context) -> None:
        self._context, self._store = context, context.store
        self._lock = threading.Lock()

    def begin(self, name: str, use: CorpusUse, by: str) -> CorpusVersionRow:
        self.sweep()
        with self._lock:
            known = self._store.where(CorpusVersionRow)
            if other := next(
                (v for v in known if v.name == name and v.state == "ready" and v.use != use), None
            ):
                raise Conflict(
                    f"The corpus {name} is registered for {other.use}. Give this one another name."
                )
            serial = max((version.serial for version in known), default=0) + 1
            draft = CorpusVersionRow(serial=serial, name=name, use=use, by=by, at=self._context.now())
            self._store.insert([draft])
        return draft

    def add(self, serial: int, documents: Sequence[Document]) -> None:
        """Store redacted documents. Sending one again changes nothing."""
        draft = self._draft(serial)
        self._store.insert([row for document in documents for row in _passage_rows(draft, document)])

    def commit(self, serial: int, exported: Sequence[CaseRow] = ()) -> Committed:
        """Make a draft count. One that repeats a version is that version."""
        draft = self._draft(serial).model_copy(update=corpora.measure(self._store, serial))
        if not draft.documents:
            self.discard(serial)
            raise BadInput("No row has any text, so nothing was registered.")
        same = next((v for v in corpora.ready_corpora(self._store) if _identity(v) == _identity(draft)), None)
        if same:
            self.discard(serial)
        else:
            corpora.build_postings(self._store, draft)
        # Without a model it counts all the same: its copies are blocked, and other cases wait.
        embedded, fault = Indexer(self._context).prepare(same or draft)
        with self._lock:
            if same is None:
                self._draft(serial)  # it may have been withdrawn meanwhile
            number = max(version.version for version in self._versions(draft.name)) + 1
            version = same or draft.model_copy(update={"state": "ready", "version": number})
            version = version.model_copy(update={"embedded": embedded})
            made = Ref("corpus", version.label)
            links = [led_to(case, made, "exported for training") for case in exported]
            rows: list[Row] = [] if same else [version]
            outcome = Outcome(rows, [CorpusAdded(name=version.name, version=version.version)], links)
            self._context.pipeline.commit("curation.corpus", outcome)
        return Committed(version, same is None, fault)

    def discard(self, serial: int) -> None:
        with self._lock:
            self._remove([self._draft(serial)])

    def withdraw(self, name: str) -> list[CorpusVersionRow]:
        """Delete all that is kept of a corpus."""
        with self._lock:
            versions = self._versions(name)
            if not versions:
                raise NotFound("No corpus has that name. `casemill corpus list` shows them.")
            self._remove(version for version in versions if not version.purged)
        self._context.shared(VectorCache).keep_only([v.serial for v in corpora.ready_corpora(self._store)])
        wait_for_old_parts(self._store, corpora.TABLES)
        return [version for version in versions if version.state == "ready"]

    def sweep(self) -> None:
        """Remove abandoned uploads, and finish the removals that a crash cut short."""
        cutoff = self._context.now() - _ABANDONED_AFTER
        with self._lock:
            left = self._store.where(CorpusVersionRow, "state != 'ready' AND NOT purged")
            self._remove(version for version in left if version.state != "draft" or version.at < cutoff)

    def _remove(self, versions: Iterable[CorpusVersionRow]) -> None:
        for version in versions:
            # It stops counting first: half a corpus would pass cases as checked against all of it.
            state = "withdrawn" if version.version else "discarded"
            self._store.insert([version.model_copy(update={"state": state})])
            corpora.delete_version(self._store, version.serial)
            self._store.insert([version.model_copy(update={"state": state, "purged": True})])

    def _versions(self, name: str) -> list[CorpusVersionRow]:
        return self._store.where(CorpusVersionRow, "name = {name:String}", name=name)

    def _draft(self, serial: int) -> CorpusVersionRow:
        draft = self._store.first(
            CorpusVersionRow, "serial = {serial:Int64} AND state = 'draft'", serial=serial
        )
        if draft is None:
            raise NotFound("That upload has ended. Add the corpus again.")
        return draft


def _identity(version: CorpusVersionRow) -> tuple[object, ...]:
    return version.name, version.content_hash


def _passage_rows(draft: CorpusVersionRow, document: Document) -> Iterable[PassageRow]:
    whole, origins = NormalizedText("\n".join(document.turns).strip()), origins_of(document)
    for part, text in enumerate(passages.passages(whole.text) if whole.tokens else ()):
        keys = (whole if len(text) == len(whole.text) else NormalizedText(text)).stored_fingerprints()
        if part == 0:
            keys.update(map(fingerprint, (whole.hash, *origins)))
        yield PassageRow(
            passage=corpora.passage_id(draft.serial, document.line, part),
            sample_id=document.sample_id,
            case_id=document.case_id,
            text=text,
            text_hash=whole.hash,
            origins=origins,
            fingerprints=tuple(keys),
        )
