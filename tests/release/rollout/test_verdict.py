from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.special import ndtri

from casemill.lib.ids import content_hash
from casemill.lib.stats.clustered import Moments
from casemill.lib.stats.sequences import alpha_now
from casemill.release.rollout.periods import Pair, Sums
from casemill.release.rollout.predictions import predictions
from casemill.release.rollout.split import Mixed
from casemill.release.rollout.verdict import judge
from casemill_contracts.api.rollout import CanaryLine, SessionEstimate
from casemill_contracts.policy import CanaryPolicy, Policy
from tests.bench.bench_canary import Version, sessions

SAME = Version()


def period(old=SAME, new=SAME, sizes=(4000, 4000), seed=0):
    random = np.random.default_rng(seed)
    return Pair(sessions(random, sizes[0], old), sessions(random, sizes[1], new))


def judged(*periods, mixed=(), **policy):
    return judge(periods, Mixed(*mixed), CanaryPolicy(**policy))


def said(*periods, **options):
    return "{verdict}: {reason}".format(**dict(judged(*periods, **options).advice))


def without(side, *signals):
    return replace(side, moments={name: each for name, each in side.moments.items() if name not in signals})


def test_a_bound_is_seldom_ever_crossed_by_a_walk_without_drift():
    sizes = np.arange(10, 20_000, 10)
    scores = np.random.default_rng(0).normal(size=(2000, len(sizes))).cumsum(axis=1) / np.sqrt(sizes / 10)
    reach = -ndtri(np.array([alpha_now(size, 0.05) for size in sizes]) / 2)
    assert 0.02 < (scores > reach).any(axis=1).mean() < 0.05 < 0.4 < (scores > 1.645).any(axis=1).mean()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({}, "promote: Judged on 4,000"),
        ({"error": 0.002, "slowness": 0.5}, "promote"),
        ({"slowness": 1.12}, "promote"),
        ({"error": 0.06}, "roll_back: Errors: worse than production by"),
        ({"task_success": 0.6}, "roll_back: Task success"),
        ({"slowness": 1.4}, "roll_back: Median latency"),
        ({"long_tail": True}, "p95 latency: worse"),
    ],
)
def test_each_signal_is_held_to_its_margin(change, words):
    assert words in said(period(new=Version(**change)))


def test_the_policy_widens_or_drops_a_margin():
    worse = period(new=Version(error=0.06))
    assert said(worse, margins={"error": "10%"}).startswith("promote")
    assert "Worse, but without a margin: errors" in said(worse, margins={"error": None})
    for wrong in {"margins": {"eror": 0.1}}, {"margins": {"error": 2}}, {"shar": 0.1}, {"share": 5}:
        with pytest.raises(ValidationError):
            Policy(canary=wrong)


def test_only_a_canary_section_that_says_something_enters_the_policys_hash():
    assert "canary" not in Policy(canary={}).model_dump()
    assert content_hash(Policy(canary={"alpha": 0.01})) != content_hash(Policy())


def test_missing_evidence_never_promotes():
    old, new = period()
    for periods in (), [Pair(old, Sums())], [Pair(Sums(), new)], [period(sizes=(4000, 150))]:
        assert said(*periods).startswith("continue: There are")
    assert "Not yet shown to be within margin" in said(period(sizes=(250, 250)))
    assert "Too little data: task success" in said(Pair(old, without(new, "task_success")))
    assert "Too little data: pass rate" in said(Pair(old, new), margins={"pass_rate": 0.1})
    bare = (without(side, *side.moments.keys() - {"sessions"}) for side in (old, new))
    assert said(Pair(*bare)).startswith("continue: No signal")


def test_spans_without_a_duration_do_not_hold_a_canary_for_ever():
    assert said(period(Version(slowness=0), Version(slowness=0))).startswith("promote")


def test_a_constant_does_not_differ_from_itself_by_rounding():
    def side(count):
        return Sums(
            {"sessions": Moments.of([(1, 1)] * count), "output_tokens": Moments.of([(2, 160)] * count)}
        )

    for size in range(101, 131):
        found = judged(Pair(side(size), side(307)), Pair(side(211), side(size + 3)))
        assert found.findings["output_tokens"].reading == "no clear difference"


def test_a_prediction_is_not_missed_by_rounding():
    level, change = SessionEstimate(0.0012, 0.0012, 0.0012, 9), SessionEstimate(*[-0.00108 - 1e-15] * 3, 9)
    named = {"signal": "request_cost", "title": "Cost", "unit": "amount", "reading": "better"}
    line = CanaryLine(
        **named,
        production=level,
        canary=None,
        difference=change,
        offline_baseline=0.0012,
        offline_candidate=0.00012,
    )
    assert [each.held for each in predictions([line])] == [True]


def test_an_outage_for_everyone_after_the_share_was_raised_is_not_the_canarys_fault():
    outage = Version(error=0.15)
    found = judged(period(sizes=(19_000, 1000)), period(outage, outage, seed=1))
    assert found.findings["error"].reading == "no clear difference"
    assert abs(found.findings["error"].difference.value) < 0.015


def test_a_split_that_is_not_random_holds_a_promotion_back():
    old, new = period()

    def kinds(*periods, **options):
        found = judged(*periods, **options)
        assert found.advice.verdict == ("continue" if found.split_problems else "promote")
        return [each.kind for each in found.split_problems]

    def tenants(first, second):
        return Pair(replace(old, slices=first), replace(new, slices=second))

    assert kinds(Pair(old, new), share=0.5, mixed=(100, 3, 2)) == []
    assert kinds(Pair(old, new), share=0.4) == ["share"]
    assert kinds(Pair(old, new), mixed=(600, 0, 0)) == ["mixed"]
    assert kinds(Pair(old, new), mixed=(100, 90, 0)) == ["fallback"]
    assert kinds(Pair(old, Sums()), Pair(Sums(), new)) == ["not_concurrent"]
    assert kinds(tenants({"tenant=a": 2000}, {"tenant=a": 2600})) == ["slice"]
    assert kinds(tenants({}, {"tenant=testers": 50})) == []
    by_tenant = ({f"tenant={n}": 60 for n in range(side, 100, 2)} for side in (0, 1))
    assert kinds(tenants(*by_tenant)) == ["slice"]
    assert said(period(new=Version(error=0.2)), share=0.1).startswith("roll_back")
