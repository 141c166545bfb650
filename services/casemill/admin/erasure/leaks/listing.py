"""Flags with how far they reach, and their words as the flagged request has them."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain

from casemill.admin.erasure.leaks.holds import words_of
from casemill.admin.erasure.leaks.reach import search, texts_of, with_text
from casemill.lib.errors import NotFound
from casemill.lib.text.decoding import Decoded
from casemill.lib.text.placeholders import PLACEHOLDER
from casemill.platform.db.store import Store
from casemill.platform.web.auth import Caller
from casemill.privacy.learned import Learned
from casemill.privacy.placeholders import masked
from casemill.privacy.spans import merge
from casemill.privacy.walk import free_texts
from casemill.traffic.assembly.public import feedback_on
from casemill.traffic.redaction.public import LeakRow, open_request
from casemill_contracts.api.leaks import LeakExcerpt, ListedLeak, ShownLeak

_BROAD_REQUESTS, _BROAD_SHARE = 10, 0.05
_EXCERPTS, _AROUND = 100, 80


def leaks(store: Store) -> list[ListedLeak]:
    """Those that await a decision first, and then the newest."""
    return _listed(store, store.where(LeakRow, "1 ORDER BY state = 'flagged' DESC, flagged_at DESC"))


def find_leak(store: Store, leak_id: str) -> tuple[LeakRow, ListedLeak]:
    if not (rows := store.among(LeakRow, "leak_id", [leak_id[:100]])):
        raise NotFound("No flag has that id. `casemill leaks list` shows them.")
    return rows[0], _listed(store, rows)[0]


def _listed(store: Store, rows: list[LeakRow]) -> list[ListedLeak]:
    sql = """
        SELECT leak_id, [
            uniqExactIf(trace_key, case_id = ''),
            uniqExactIf(trace_key, sample_id IN (SELECT sample_id FROM samples)),
            uniqExactIf(case_id, case_id != '')
        ] FROM leak_holds WHERE leak_id IN {keys:Array(String)} GROUP BY leak_id
    """
    counts, listed = store.lookup(sql, (row.leak_id for row in rows)), []
    for row in rows:
        requests, samples, written = counts.get(row.leak_id, (0, 0, 0))
        searched = None if row.searched is None else max(row.searched, requests)  # more may have come since
        is_many = requests >= max(_BROAD_REQUESTS, _BROAD_SHARE * (row.searched or 0))
        listed.append(
            ListedLeak(
                **dict(row, searched=searched),
                requests=requests,
                samples=samples,
                written_cases=written,
                broad=row.ordinary or is_many,
            )
        )
    return listed


def texts_about(
    store: Store, words: Learned, trace_key: str, sample_id: str, ids: Collection[str] | None = None
) -> list[str]:
    """The texts of one request's rows that hold the words: of those with these `ids`, or else of all."""
    if ids is None:
        sql = f"SELECT feedback_id FROM ({feedback_on('trace_key = {key:String}')}) LIMIT 1000"
        ids = [trace_key, sample_id, *(row["feedback_id"] for row in store.query(sql, key=trace_key))]
    tables = (row for row in with_text(store) if row.table.erase_by)
    return [
        text for row in tables for found in search(store, row, words, ids) for text in texts_of(found.row)
    ]


def shown_leak(caller: Caller, leak_id: str) -> ShownLeak:
    """Nothing stores the words, so they are found again in the request."""
    store = caller.context.store
    leak, listed = find_leak(store, leak_id)
    if leak.state != "flagged":
        return ShownLeak(**dict(listed))
    words, opened = (
        words_of(caller.context, leak),
        open_request(caller, leak.trace_key, as_sampled=True, to_decide=True),
    )
    if opened.conversation is None:
        return ShownLeak(**dict(listed))
    # Each spelling once, so that a frequent phrase hides no other. Comments and steps have not had the deep pass.
    in_context = _excerpts(words, free_texts(opened.conversation), _AROUND)
    alone = _excerpts(words, texts_about(store, words, leak.trace_key, leak.sample_id), 0)
    excerpts: dict[str, LeakExcerpt] = {}
    for each in chain(in_context, alone):
        excerpts.setdefault(each.words.casefold(), each)
    return ShownLeak(**dict(listed), excerpts=list(excerpts.values())[:_EXCERPTS])


def _excerpts(words: Learned, texts: Iterable[str], around: int) -> Iterator[LeakExcerpt]:
    for text in (Decoded(each).text for each in dict.fromkeys(texts)):
        for start, end, _ in merge(words.spans(masked(text))):
            first, last = max(start - around, 0), end + around
            for whole in PLACEHOLDER.finditer(text, max(first - 60, 0), last + 60):  # none is cut in two
                first = whole.end() if whole.start() < first < whole.end() else first
                last = whole.start() if whole.start() < last < whole.end() else last
            before, after = "…" * (first > 0) + text[first:start], text[end:last] + "…" * (last < len(text))
            yield LeakExcerpt(before=before, words=text[start:end], after=after)
