"""Where a move that windows show lies, and the evidence for its alert."""

from collections.abc import Iterator, Sequence
from datetime import datetime

import numpy as np

from casemill.lib.stats.shares import ratio
from casemill.traffic.drift.arrays import Flags
from casemill.traffic.drift.explanation import Evidence, level, narrowest
from casemill.traffic.drift.hourly.comparison import WindowComparison
from casemill.traffic.drift.signals import SIGNALS
from casemill_contracts.api.drift import RelatedMove
from casemill_contracts.dimensions import TOPIC

_MOSTLY = 0.6
_MAX_LISTED = 8


def locate(seen: WindowComparison, column: int, taken: Flags) -> int:
    """The column that best explains what was found in one, among those that no other incident has taken."""
    layout, sign = seen.layout, np.sign(seen.shift[column])
    peers = np.flatnonzero((layout.overall == layout.overall[column]) & seen.enough & ~taken)
    overall = int(layout.overall[column])
    if overall in peers and shifted_share(seen, overall):
        return overall
    columns = {str(layout.slice[peer]): int(peer) for peer in peers}
    scores = {name: sign * seen.plain_score[peer] for name, peer in columns.items()}
    best = columns.get(narrowest(scores), column) if scores else column
    return best if seen.matters[best] or (best == overall and abs(seen.score[best]) > 4) else column


def _overlaps(seen: WindowComparison, column: int) -> Iterator[str]:
    """The slices of other dimensions that hold the move too: it lies where they all meet."""
    layout = seen.layout
    peers = (layout.overall == layout.overall[column]) & seen.enough
    scores = np.sign(seen.shift[column]) * seen.plain_score
    for dimension in sorted(set(layout.dimension[peers].tolist()) - {"", layout.cells[column].dimension}):
        among = np.flatnonzero(peers & np.isin(layout.dimension, ("", dimension)))
        if name := narrowest({str(layout.slice[each]): scores[each] for each in among}):
            yield name


def shifted_share(seen: WindowComparison, overall: int) -> str | None:
    """The slice whose share moved all traffic's mean, if shares moved it more than any slice's own level."""
    layout, usual = seen.layout, seen.reference.pooled
    if layout.slice[overall] or layout.is_count[overall] or layout.is_never[overall]:
        return None
    if not seen.matters[overall]:
        return None
    # Topics are found as traffic comes, and only the busiest are watched, so their shares do not add up.
    peers = np.flatnonzero((layout.overall == overall) & ~np.isin(layout.dimension, ("", TOPIC)))
    gained = ratio(seen.now.trials[peers], seen.now.trials[[overall]])
    # A new version inherits its predecessor's past, and with it a share that it never had.
    inherited = seen.reference.inherited[peers]
    gained -= ratio(usual.trials[peers], usual.trials[[overall]])
    level = np.where(seen.reference.enough[peers], usual.mean[peers], seen.now.mean[peers])
    parts = ratio(
        gained * (level - usual.mean[overall]) * np.sign(seen.shift[overall]), abs(seen.shift[[overall]])
    )
    dimensions = layout.dimension[peers]
    explained = {
        name: parts[dimensions == name].sum() for name in sorted(set(dimensions) - set(dimensions[inherited]))
    }
    best = max(explained, key=lambda name: explained[name], default=None)
    if best is None or explained[best] < _MOSTLY:
        return None
    # Shares trade off, so the slice to name is the one that grew.
    grown = np.where(dimensions == best, parts + (gained > 0), -np.inf)
    return str(layout.slice[peers[np.argmax(grown)]])


def explain(
    seen: WindowComparison,
    since: WindowComparison,
    column: int,
    signals: Sequence[str],
    span: tuple[datetime, datetime],
) -> Evidence:
    """The levels are those `since` the onset. In a thin slice, `seen` pools earlier windows with them."""
    layout, cell = seen.layout, seen.layout.cells[column]
    mix = shifted_share(seen, column)
    others = np.flatnonzero(seen.matters & (np.abs(seen.score) > 3.5) & np.isin(layout.signal, signals))
    others = others[np.argsort(-np.abs(seen.score[others]), kind="stable")]
    buckets = [layout.cells[each].category for each in (column, *others) if layout.is_topic[each]]
    # The strongest cell of each other signal says more than another slice of the same one.
    strongest = list({layout.signal[each]: each for each in others[::-1]}.values())
    listed = [each for each in strongest if layout.signal[each] != cell.signal]
    if cell.slice:
        # Slices of other dimensions only echo the move, since they hold the same requests.
        beside = (layout.overall == layout.overall[column]) & np.isin(layout.dimension, ("", cell.dimension))
        listed += [each for each in others if beside[each] and each != column]
    before = since.expected, since.usual_trials, since.reference_variance, since.usual_effect
    after = since.now.mean, since.now.trials, since.variance_at(since.now.mean), since.design_effect
    return Evidence(
        cell=cell._replace(slice=mix or cell.slice),
        overlaps=tuple(_overlaps(seen, column)) if cell.slice else (),
        cause="mix" if mix else "within",
        before=level(SIGNALS[cell.signal], *(each[column] for each in before)),
        after=level(SIGNALS[cell.signal], *(each[column] for each in after)),
        silent=is_silent(seen, column),
        also=tuple(_moved(seen, each) for each in listed[:_MAX_LISTED]),
        topic_buckets=tuple(dict.fromkeys(buckets))[:_MAX_LISTED],
        start=span[0],
        end=span[1],
    )


def is_silent(seen: WindowComparison, column: int) -> bool:
    trials, total = seen.sums[:2, -1, column]
    return bool(seen.layout.is_volume[column] and trials and not total)


def _moved(seen: WindowComparison, column: int) -> RelatedMove:
    cell = seen.layout.cells[column]
    means = seen.expected[column], seen.now.mean[column]
    before, after = (float(f"{SIGNALS[cell.signal].natural(mean):.6g}") for mean in means)
    return RelatedMove(
        signal=cell.signal, category=cell.category, slice=cell.slice or None, before=before, after=after
    )
