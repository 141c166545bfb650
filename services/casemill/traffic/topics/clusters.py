"""Finding groups among embedded questions, beside the groups that are known already."""

import numpy as np
from numpy.typing import NDArray

from casemill.lib.text.embeddings import Vectors

MIN_MEMBERS = 5
_SAME, _SAME_BOUNDS = 0.7, (0.8, 0.93)
"""Two centres are one topic once their cosine is this far on the way from that of any two questions to 1."""
_AKIN = 0.35
"""The same for the mean cosine between two groups' questions. It joins the wordings of one subject."""
_QUESTIONS_PER_GROUP, _MOST_GROUPS = 12, 100
_MIN_GAIN = 0.5
"""How much nearer a new topic's questions must be to each other than to any known topic, in widths of a topic."""
_ROUNDS = 3
_EMERGED_RATIO, _CHANCE = 4, 0.002


def unit(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True), np.float32)


def nearest(vectors: Vectors, centres: Vectors) -> NDArray[np.intp]:
    places: NDArray[np.intp] = (vectors @ centres.T).argmax(axis=1)
    return places


def has_emerged(before: int, after: int, all_before: int, all_after: int) -> bool:
    """Its share has grown manyfold, and beyond what chance does to one of a hundred small groups."""
    from scipy.special import bdtr

    if after < MIN_MEMBERS or after * all_before < _EMERGED_RATIO * before * all_after:
        return False
    return not all_before or bool(
        bdtr(before, before + after, all_before / (all_before + all_after)) < _CHANCE
    )


def new_centres(vectors: Vectors, known: Vectors, later: int = 0) -> Vectors:
    """The centres of the groups that no known topic stands for, the largest first.

    The first `later` questions came since the last search.
    """
    usual = float(np.square(vectors.mean(axis=0)).sum())
    same = float(np.clip(usual + _SAME * (1 - usual), *_SAME_BOUNDS))
    places = _akin(vectors, nearest(vectors, _groups(vectors, same)), usual + _AKIN * (1 - usual), later)
    groups = sorted((vectors[places == at] for at in np.unique(places)), key=len, reverse=True)
    fresh = [
        unit(each.sum(axis=0)) for each in groups if len(each) >= MIN_MEMBERS and _is_new(each, known, same)
    ]
    return np.array(fresh, np.float32).reshape(-1, vectors.shape[1])


def _is_new(members: Vectors, known: Vectors, same: float) -> bool:
    if not len(known):
        return True
    total = members.sum(axis=0)
    # Each question is left out of its own centre, or any chance group would look tight.
    own = (members * unit(total - members)).sum(axis=1)
    gain = (own - (members @ known.T).max(axis=1)).mean()
    return bool((known @ unit(total)).max() < same and gain >= _MIN_GAIN * (1 - same))


def _groups(vectors: Vectors, same: float) -> Vectors:
    """Ward's method cuts too finely on purpose. Then small groups are dissolved, and alike ones joined."""
    from scipy.cluster.hierarchy import fcluster, linkage

    wanted = min(max(len(vectors) // _QUESTIONS_PER_GROUP, 1), _MOST_GROUPS)
    places = fcluster(linkage(vectors, "ward"), wanted, "maxclust")
    while True:
        for _ in range(_ROUNDS):
            sums = _sums(vectors, places)
            places = nearest(vectors, unit(sums))
        if len(joined := _joined(sums, same)) == len(sums):
            return unit(sums)
        places = nearest(vectors, unit(joined))


def _sums(vectors: Vectors, places: NDArray[np.intp]) -> Vectors:
    groups, sizes = np.unique(places, return_counts=True)
    large = groups[sizes >= min(MIN_MEMBERS, sizes.max())]
    return np.array([vectors[places == group].sum(axis=0) for group in large])


def _joined(sums: Vectors, same: float) -> Vectors:
    """By complete linkage, so that a broad group does not swallow its neighbours one after another."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(sums) < 2:
        return sums
    groups = fcluster(linkage(sums, "complete", "cosine"), 1 - same, "distance")
    return np.array([sums[groups == group].sum(axis=0) for group in np.unique(groups)])


def _akin(vectors: Vectors, places: NDArray[np.intp], least: float, later: int) -> NDArray[np.intp]:
    """What has only just come up is never joined to what was there before."""
    from scipy.cluster.hierarchy import fcluster, linkage

    groups, places = np.unique(places, return_inverse=True)
    if len(groups) < 2:
        return places
    means = np.array([vectors[places == at].mean(axis=0) for at in range(len(groups))])
    after, before = (np.bincount(some, minlength=len(groups)) for some in np.split(places, [later]))
    emerged = np.array([has_emerged(b, a, before.sum(), later) for b, a in zip(before, after, strict=True)])
    apart = np.where(emerged[:, None] == emerged, np.maximum(1 - means @ means.T, 0), 1)[
        np.triu_indices(len(groups), 1)
    ]
    joined: NDArray[np.intp] = fcluster(linkage(apart, "average"), 1 - least, "distance")
    return joined[places]
