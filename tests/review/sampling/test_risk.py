from collections import Counter
from itertools import chain
from unittest import mock

import numpy as np
import pytest

from casemill.platform.settings.settings import Settings
from casemill.review.quality.history import failure_history
from casemill.review.quality.public import quality_of_groups
from casemill.review.sampling import members
from casemill.review.sampling.learning import Labelled, failures_by_signal, learn
from casemill.review.sampling.stage import Sampler
from casemill.review.sampling.tables.frames import MemberRow, sealed_frames
from casemill.review.sampling.traits import with_traits
from casemill_contracts.events.traffic import ImportClosed
from tests.support import survey
from tests.support.harness import running
from tests.support.sampled_traffic import draws, feedback, frames, imported, label, requests, strata

TOOL = "re'fund={x}\\<b>"


def labels(count, failure, *traits, signal="control", weight=1.0):
    return [Labelled("", signal, weight, n >= failure * count, traits) for n in range(count)]


def test_score_finds_the_trait_that_tells_and_ignores_the_one_that_does_not():
    seen = [
        *chain(*(labels(100, 0.3, "topic=a", f"language={each}") for each in ("en", "zh"))),
        *chain(*(labels(400, 0.02, "topic=b", f"language={each}") for each in ("en", "zh"))),
        *chain(*(labels(100, 0.75, f"topic={each}", signal="error") for each in "ab")),
    ]
    [score] = learn(seen)
    assert (list(score.base), set(score.points)) == (["control"], {"topic=a", "topic=b"})
    assert score.points["topic=a"] - score.points["topic=b"] == pytest.approx(30, abs=2)
    assert learn(seen[::-1]) == (score,)


def test_traits_that_tell_nothing_seldom_give_a_score():
    def noise(random):
        topics, passes = random.integers(40, size=600), random.random(600) > 0.1
        return [Labelled("", "control", 1, ok, (f"topic={n}",)) for n, ok in zip(topics, passes, strict=True)]

    assert sum(bool(learn(noise(np.random.default_rng(seed)))) for seed in range(30)) <= 3


def test_a_signals_failure_rate_is_weighted():
    failed, labelled = failures_by_signal([*labels(100, 0.5), *labels(100, 0, weight=9)])["control"]
    assert failed / labelled == pytest.approx(0.05)
    assert labelled < 200


def test_learned_bands_narrow_the_interval_and_a_wrong_score_leaves_it_true():
    kinds, others = (survey.with_topics(survey.FLAGGED, seed, topics=12) for seed in (1, 2))
    taught = survey.Survey(0)
    for _ in range(6):
        taught.window(kinds)
    scores = learn(taught.history)
    right, wrong, plain = (
        survey.daily(traffic, 150, scores=given)
        for traffic, given in ((kinds, scores), (others, scores), (kinds, ()))
    )
    assert right.width < 0.93 * plain.width
    assert min(right.coverage, wrong.coverage) > 0.93
    assert max(abs(right.bias), abs(wrong.bias)) < 0.005


def day(n):
    """Those named `bad` mostly fail. Only a topic, a tool or a judge's faint praise gives each away."""
    usual = {"day": n, "topic_id": "hours", "tools": ["search"] * 3, "model_calls": 4, "refused": False}
    bad = [
        *requests(f"bad{n}-judged", 70, **usual),
        *requests(f"bad{n}-topic", 70, **usual | {"topic_id": "cards"}),
        *requests(f"bad{n}-tool", 60, **usual | {"tools": ["search", "search", TOOL]}),
    ]
    fine = requests(f"fine{n}-", 900, **usual)
    vip = [*requests(f"bad-vip{n}-", 100, day=n, topic_id="cards"), *requests(f"vip{n}-", 200, day=n)]
    vip = [each.model_copy(update={"attributes": {"plan": "gold"}}) for each in vip]
    return [*bad, *fine, *vip, *feedback(bad[:70], "judge", 0.8)]


def passes(request_id):
    return not request_id.startswith("bad") or request_id[-1] in "0123"


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """A labelled day, and a second whose seal was cut short while the first day's labels were overturned."""
    policy = {"strata": {"vip": ["attributes.plan=gold"]}}
    with running(Settings(data_dir=tmp_path_factory.mktemp("risk"), sampling=policy)) as casemill:
        imported(casemill, day(0))
        first = draws(casemill)
        label(casemill, first, passes)
        casemill.commit(day(1))
        closed = ImportClosed(closed_at=casemill.clock())
        [stage] = [stage for stage in casemill.application.stages if isinstance(stage, Sampler)]
        with mock.patch.object(members, "enrol", side_effect=OSError), pytest.raises(OSError):  # noqa: PT011
            stage.handle([closed])
        label(casemill, first, lambda id_: not passes(id_))
        assert np.mean([each.passed for each in failure_history(casemill.store, casemill.clock())]) < 0.3
        casemill.commit(events=[closed])
        label(casemill, draws(casemill), passes)
        yield casemill


def test_frame_is_split_by_the_score_it_was_opened_with_and_the_users_stratum_stays_whole(taught):
    second, first = frames(taught)
    assert (set(strata(first)), first["risk_scores"]) == ({"control", "vip"}, [])
    sizes = {name: size for name, (_, size) in strata(second).items()}
    assert sizes == {"control/higher_risk": 200, "control/lower_risk": 900, "vip": 300}
    drawn = [draw for draw in draws(taught) if draw["source_id"] == second["frame_id"]]
    assert Counter(draw["stratum"] for draw in drawn) == {name: n for name, (n, _) in strata(second).items()}
    assert sum(1 / draw["inclusion_probability"] for draw in drawn) == pytest.approx(1400)
    higher = taught.cli("samples", "list", "--stratum", "control/higher_risk", "--json").rows
    assert {draw["request_id"][:4] for draw in higher} == {"bad1"}
    assert higher[0]["inclusion_probability"] > 1.4 * strata(second)["control/lower_risk"][0] / 900


def test_store_adds_up_the_points_of_the_traits_that_were_learned_from(taught):
    frame = sealed_frames(taught.store)[0]
    [score] = frame.risk_scores
    risks = {
        each.sample_id: each.risk for each in taught.store.among(MemberRow, "frame_id", [frame.frame_id])
    }
    seen = [each for each in failure_history(taught.store, taught.clock()) if each.sample_id in risks]
    seen = [each for each in with_traits(taught.store, seen) if each.signal == "control"]
    assert {
        "topic=cards",
        f"tool={TOOL}",
        "tool_calls=3-4",
        "model_calls=3-4",
        "refused=no",
        "judge=0.8",
    } <= {trait for each in seen for trait in each.traits}
    assert min(score.points[trait] for trait in (f"tool={TOOL}", "topic=cards", "judge=0.8")) > 0
    assert [risks[each.sample_id] for each in seen] == [
        sum(score.points.get(trait, 0) for trait in each.traits) for each in seen
    ]


def test_store_and_plan_agree_on_three_bands_of_which_one_is_split_by_model(taught):
    frame = sealed_frames(taught.store)[0]
    held = taught.store.among(MemberRow, "frame_id", [frame.frame_id])
    *_, middle, higher = sorted({each.risk for each in held})
    lower = next(each for each in frame.strata if each.risk == "lower")
    changes = (
        {"risk": "middle", "least_points": middle},
        {"risk": "higher", "least_points": higher, "model": held[0].model},
    )
    bands = [each for each in frame.strata if each.risk != "higher"]
    frame = frame.model_copy(update={"strata": [*bands, *(lower.model_copy(update=c) for c in changes)]})
    placed = Counter(
        frame.stratum_of((*each.signals, "control")[0], each.risk, each.model).name for each in held
    )
    assert (members.stratum_sizes(taught.store, frame), len(placed)) == (placed, 4)


def test_estimate_and_groups_count_every_band(taught):
    [overall] = [row for row in taught.cli("quality", "--json").rows if not row["slice"]]
    assert overall["low"] < 1 - 180 / 1400 < overall["high"] < overall["low"] + 0.07
    everyone = "SELECT *, [1] AS groups FROM frame_members"
    [group] = quality_of_groups(taught.store, everyone, {}, None, None).values()
    assert (group.requests, group.rate.value) == (2800, pytest.approx(overall["estimate"]))


def test_samples_page_says_what_was_learned(taught):
    page = taught.http.get("/samples", params={"source": frames(taught)[0]["frame_id"]}).text
    for words in ("control/higher_risk", "earlier labels", "topic: cards", "&lt;b&gt;"):
        assert words in page


def test_learning_can_be_turned_off(tmp_path):
    with running(Settings(data_dir=tmp_path, sampling={"learn_risk": False})) as casemill:
        imported(casemill, day(0))
        label(casemill, draws(casemill), passes)
        imported(casemill, day(1))
        assert [set(strata(frame)) for frame in frames(casemill)] == [{"control"}] * 2
