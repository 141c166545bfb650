"""The policy for known bugs, and stopping a run that can only fail."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from casemill.demo.engine import scripted_engine
from casemill.lib.ids import content_hash
from casemill.release.gate.certain_failure import can_only_fail
from casemill.release.gate.evidence import Attempt, Case
from casemill.release.gate.verdict import Evidence, judge
from casemill_contracts.policy import Policy
from casemill_contracts.report import Configurations, Source
from tests.support.replay import SAYS_TOMORROW, add_snapshot
from tests.support.results import judged, pairs

KNOWN_BUGS = dict(Policy.model_validate("known-bugs"))


def test_a_small_set_is_pointed_to_the_policy_that_it_can_pass():
    rows = pairs(53, gain=3)
    assert "known-bugs" in judged(rows, margin=0.01).rules[-1].detail
    gaps = [row | {"status": "timeout"} if row["config"] == "old" else row for row in rows]
    assert [judged(each, **KNOWN_BUGS).verdict for each in (rows, gaps, pairs(53, loss=1))] == [
        "PASS",
        "PASS",
        "FAIL",
    ]
    skipped = [*rows[:-1], rows[-1] | {"passed": None}]
    assert judged(skipped, None, **KNOWN_BUGS).verdict == "INCOMPLETE"
    assert "max_failed" not in Policy().model_dump(), "it would change the hash of stored policies"
    assert content_hash(Policy.model_validate("default")) == content_hash(Policy())


@pytest.mark.parametrize(
    ("old", "new", "policy", "verdict"),
    [
        (8, 8, {}, "INCONCLUSIVE"),
        (0, 12, {}, "INCONCLUSIVE"),
        (70, 70, {}, "INCONCLUSIVE"),
        (8, 70, {}, "PASS"),
        (120, 120, {}, "PASS"),
        (70, 70, {"min_pass_rate": 0.1}, "PASS"),
    ],
)
def test_matching_a_baseline_that_fails_nearly_everything_is_no_pass(old, new, policy, verdict):
    rows = [
        {"case_id": i, "config": config, "passed": i < passes}
        for i in range(400)
        for config, passes in (("old", old), ("new", new))
    ]
    assert judged(rows, **policy).verdict == verdict


def some_run(draw):
    """A policy, and the whole of a run with groups, slices, repeats and gaps."""
    policy = Policy(
        margin=draw.choice([None, 0.02, 0.1, 0.3]),
        interval=draw.choice(["tango", "exact"]),
        alpha=draw.choice([0.05, 0.3]),
        max_critical=draw.choice([0, 3]),
        max_failed=draw.choice([None, None, None, 6]),
        min_coverage=draw.choice([0.5, 0.95]),
        min_pass_rate=draw.choice([None, None, 0.7]),
        min_slice_pass_rate=draw.choice([None, None, 0.6]),
        min_slice_cases=draw.choice([1, 8]),
        high_risk_repeats=2,
    )
    size, fails, gaps = draw.choice([1, 1, 2, 6]), draw.choice([0.1, 0.4, 0.8]), draw.choice([0, 0, 0.08])

    def attempts(number, fails, critical=False):
        states = draw.choices(["passed", "failed", "invalid"], [1 - fails, fails, gaps], k=number)
        return tuple(Attempt(each, critical and each == "failed") for each in states)

    cases = []
    for i in range(draw.randint(10, 36)):
        risky, critical = draw.random() < 0.1, draw.random() < 0.03
        sides = attempts(1, 0.1), attempts(1 + risky, fails, critical)
        group, slices = f"g{i // size if i < 12 else i}", (draw.choice("aab"),)
        change = "typo" * (i % 11 == 10)
        cases.append(Case(f"{i}", *sides, group, slices, risky, critical, change=change))
    draw.shuffle(cases)
    return policy, cases


def ending(cases, done, draw, baseline, candidate):
    """The first results as they were, and the others drawn from these states."""

    def redrawn(attempts, states):
        return tuple(Attempt(draw.choice(states)) for _ in attempts)

    return cases[:done] + [
        replace(case, baseline=redrawn(case.baseline, baseline), candidate=redrawn(case.candidate, candidate))
        for case in cases[done:]
    ]


def test_fail_fast_never_stops_a_run_that_could_have_ended_otherwise():
    draw, causes = random.Random(18), Counter()
    graded, anything = ["passed", "failed"], ["passed", "failed", "invalid", "timeout", "model_failed"]

    def report(cases, policy, **facts):
        sides = Configurations(baseline="old", candidate="new")
        return judge(Evidence(cases, sides, "", Source(run_id="run_1"), **facts), policy)

    for _ in range(150):
        policy, cases = some_run(draw)
        so_far = (ending(cases, done, draw, ["missing"], ["missing"]) for done in range(len(cases)))
        done, stopped = next(((n, s) for n, s in enumerate(so_far) if can_only_fail(s, policy)), (0, None))
        if stopped is None:
            continue
        final = report(stopped, policy, failed_fast=True)
        assert final.verdict == "FAIL"
        causes[final.rules[-1].detail.partition("candidate fails: ")[2][:5] or "veto"] += 1
        for sides in (
            (["failed"], ["passed"]),
            (["passed"], ["passed"]),
            (["failed"], ["failed"]),
            (graded, graded),
        ):
            assert report(ending(cases, done, draw, *sides), policy).verdict == "FAIL"
        # Calls that were in flight may still end in any way, and an engine may fail for good.
        broken = ending(cases, done, draw, anything, anything)
        assert report(broken, policy, failed_fast=True).verdict == "FAIL"
        assert report(broken, policy).verdict in ("FAIL", "INCOMPLETE")
    assert min(causes[each] for each in ("veto", "Pass ", "Slice", "Non-i")) >= 3, causes


@pytest.mark.trial
def test_known_bugs_call_no_baseline_and_fail_fast_stops_spending(casemill, tmp_path):
    add_snapshot(casemill, {f"case_{i:02}": SAYS_TOMORROW for i in range(30)}, tiers={"case_29": "critical"})
    asked = Counter()

    def script(request):
        asked[request["model"]] += 1
        return "It ships tomorrow." if request["model"] == "fixed" else "Never."

    with scripted_engine(script) as engine:

        def replay(model, *options):
            for name in model, "old":
                (tmp_path / name).write_text(f"base_url: {engine.base_url}\nmodel: {name}\nconcurrency: 1")
            return casemill.cli(
                "replay", "snap", "--candidate", tmp_path / model, "--fail-fast", "--json", *options
            )

        fixed = replay("fixed", "--policy", "known-bugs", "--baseline", tmp_path / "old")
        assert (fixed.code, fixed.rows[0]["verdict"], asked) == (0, "PASS", {"fixed": 30})
        assert "the baseline is not called" in fixed.err

        (tmp_path / "floor.yaml").write_text("margin: null\nmin_pass_rate: 0.9\nmax_critical: 1")
        for model, policy, calls in ("broken", "known-bugs", 1), ("weak", tmp_path / "floor.yaml", 4):
            stopped = replay(model, "--policy", policy)
            [run] = stopped.rows
            assert (stopped.code, run["verdict"], run["state"], asked[model]) == (1, "FAIL", "stopped", calls)
        assert casemill.cli("gate", run["run_id"]).code == 1
        (tmp_path / "lax.yaml").write_text("margin: null\nmin_pass_rate: 0.1\nmax_critical: 1")
        assert casemill.cli("gate", run["run_id"], "--policy", tmp_path / "lax.yaml").code == 4
        [resumed] = casemill.cli("runs", "resume", run["run_id"], "--json").rows
        assert (resumed["state"], resumed["verdict"], asked["weak"]) == ("completed", "FAIL", 30)
    named = casemill.api.post("/v1/reports", {"run_id": run["run_id"], "policy": "known-bugs"})
    assert named["policy"]["max_failed"] == 0
    assert "default, known-bugs" in casemill.cli("gate", run["run_id"], "--policy", "known").err
