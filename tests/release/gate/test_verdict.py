import random

import pytest

from casemill.lib.errors import BadInput
from casemill.lib.ids import content_hash
from casemill.lib.stats.paired import Pairs, tango
from casemill.release.gate.evidence import Attempt, Case
from casemill.release.gate.verdict import Evidence, judge
from casemill_contracts.policy import Policy
from casemill_contracts.report import Configurations
from tests.support.results import THREE_FLOORS, judged, pairs, three_configurations


def rule(report, name):
    return next(each for each in report.rules if each.name == name)


def change(rows, config, cases, **columns):
    names = {f"c{i}" for i in cases}
    return [row | columns if row["config"] == config and row["case_id"] in names else row for row in rows]


def test_of_three_configurations_only_the_one_without_critical_failures_passes():
    a, b, c = (judged(three_configurations(), None, name, **THREE_FLOORS) for name in "ABC")
    assert [a.verdict, b.verdict, c.verdict] == ["FAIL", "FAIL", "PASS"]
    assert [each.candidate.critical for each in (a, b, c)] == [5, 2, 0]
    assert (b.candidate.raw.passed, c.candidate.raw.passed) == (118, 117)
    assert [(each.name, each.candidate.passed, each.cases) for each in c.slices if each.thin] == [
        ("refunds", 6, 7)
    ]


@pytest.mark.parametrize(
    ("counts", "verdict"),
    [((320, 0, 0), "PASS"), ((100, 2, 5), "INCONCLUSIVE"), ((200, 0, 20), "FAIL"), ((5000, 0, 30), "PASS")],
)
def test_the_paired_rule_decides_by_tangos_interval(counts, verdict):
    report = judged(pairs(*counts))
    assert (report.verdict, report.paired.n, report.paired.gain, report.paired.loss) == (verdict, *counts)
    assert (report.paired.low, report.paired.high) == pytest.approx(tango(Pairs(*counts), 0.05), abs=1e-10)


def test_precedence_is_critical_then_coverage_then_failed_then_inconclusive():
    rows = pairs(20, loss=2)
    gappy = change(rows, "new", [10, 11], status="timeout")
    assert judged(rows).verdict == "INCONCLUSIVE"
    assert judged(rows, min_pass_rate=0.95).verdict == "FAIL"
    assert judged(gappy, min_pass_rate=0.95).verdict == "INCOMPLETE"
    assert judged(change(gappy, "new", [0], critical=True), min_pass_rate=0.95).verdict == "FAIL"


@pytest.mark.parametrize("config", ["old", "new"])
@pytest.mark.parametrize("status", ["skipped", "invalid", "timeout", "infra_failed", "evaluator_failed"])
def test_an_ungraded_result_is_neither_a_pass_nor_a_zero(config, status):
    report = judged(change(pairs(200), config, range(11), status=status))
    assert (report.verdict, report.coverage, report.evidence_level) == ("INCOMPLETE", 0.945, "weak")
    assert (report.paired.n, report.paired.gain, report.paired.loss) == (189, 0, 0)


@pytest.mark.parametrize("config", ["old", "new"])
def test_missing_rows_lower_coverage(config):
    rows = [row for i, row in enumerate(pairs(200)) if i >= 40 or row["config"] != config]
    assert (judged(rows).verdict, judged(rows).coverage) == ("INCOMPLETE", 0.9)


def test_no_evidence_is_no_pass_whatever_the_policy_allows():
    rows = change(pairs(100), "new", range(100), status="infra_failed")
    assert judged(rows, min_coverage=0, margin=None).verdict == "INCOMPLETE"


def test_states_count_as_failures_for_the_candidate_but_never_hand_it_gains():
    slow = {config: change(pairs(200), config, range(40), status="timeout") for config in ("old", "new")}
    assert judged(slow["new"], count_as_failed=["timeout"]).verdict == "FAIL"
    assert judged(slow["old"], count_as_failed=["timeout"]).verdict == "INCOMPLETE"


def test_a_pass_that_the_missing_results_could_overturn_is_weak_evidence():
    levels = [judged(change(pairs(300), "new", range(gaps), status="invalid")) for gaps in (0, 2, 14)]
    assert [(each.verdict, each.evidence_level) for each in levels] == [
        ("PASS", "strong"),
        ("PASS", "moderate"),
        ("PASS", "weak"),
    ]


@pytest.mark.parametrize("config", ["old", "new"])
def test_one_timeout_keeps_results_from_passing_unless_the_policy_counts_it(config):
    rows = change(pairs(300), config, [0], status="timeout")
    assert (judged(rows).verdict, judged(rows, count_as_failed=["timeout"]).verdict) == ("INCOMPLETE", "PASS")


def test_a_state_that_counts_as_failed_is_a_critical_failure_on_a_critical_case():
    rows = change(pairs(300, critical=True), "new", [0], status="timeout")
    assert judged(rows, count_as_failed=["timeout"]).verdict == "FAIL"


@pytest.mark.parametrize(
    ("rows", "policy", "level"),
    [
        (pairs(5), {}, "weak"),
        (pairs(29), {"margin": 0.5}, "weak"),
        (pairs(40, 15, 15), {}, "weak"),
        (pairs(300, group_id="one session"), {}, "weak"),
        (pairs(100, 2, 5), {}, "moderate"),
        (pairs(300), {}, "strong"),
        (pairs(5), {"baseline": None, "min_pass_rate": 0.9}, "weak"),
        (pairs(100, loss=20), {"baseline": None, "min_pass_rate": 0.7}, "moderate"),
        (pairs(300), {"baseline": None, "min_pass_rate": 0.9}, "strong"),
    ],
)
def test_the_evidence_is_only_as_strong_as_its_interval_is_narrow(rows, policy, level):
    assert judged(rows, **policy).evidence_level == level


def test_a_critical_case_that_went_untested_leaves_the_report_incomplete():
    assert judged(change(pairs(300), "new", [0], status="timeout", critical=True)).verdict == "INCOMPLETE"


def test_critical_on_every_row_marks_the_case_and_on_one_row_the_result():
    assert judged(pairs(300, critical=True)).verdict == "PASS"
    assert judged(pairs(300, loss=1, critical=True)).verdict == "FAIL"
    assert judged(change(pairs(300), "new", [0], critical=True)).verdict == "FAIL"
    assert judged(change(pairs(300, gain=1), "old", [0], critical=True)).verdict == "PASS"


def test_repeats_and_copies_in_a_group_leave_the_interval_as_it_was():
    once = pairs(100, 2, 5)
    repeats = [row | {"attempt": k} for row in once for k in range(5)]
    copies = [
        row | {"case_id": f"{row['case_id']}/{k}", "group_id": row["case_id"]}
        for row in once
        for k in range(5)
    ]
    assert judged(repeats).paired == judged(once).paired
    assert judged(copies).paired.low == pytest.approx(judged(once).paired.low)
    assert judged(copies).candidate.raw.low == pytest.approx(judged(once).candidate.raw.low)


def test_flaky_attempts_count_as_the_differences_that_one_attempt_would_show():
    rows = [row | {"attempt": k, "passed": k == 0} for row in pairs(100) for k in range(2)]
    assert (judged(rows).paired.gain, judged(rows).paired.loss) == (25, 25)


def test_a_high_risk_case_passes_only_if_all_of_its_attempts_do():
    risky = [row | {"attempt": k} for row in pairs(1, prefix="r", high_risk=True) for k in range(3)]
    flaky = [*risky[:-1], risky[-1] | {"passed": False}]
    assert judged(pairs(300) + risky, high_risk_repeats=3).verdict == "PASS"
    assert judged(pairs(300) + flaky, high_risk_repeats=3).paired.loss == 1
    assert judged(pairs(300) + risky[:-1], high_risk_repeats=3).verdict == "INCOMPLETE"


def test_planned_looks_share_alpha():
    assert judged(pairs(100, 2, 5), looks=5).paired == judged(pairs(100, 2, 5), alpha=0.01).paired


def test_a_slice_that_broke_fails_a_release_that_is_fine_overall():
    rows = pairs(1000, gain=10, slices=["en"]) + pairs(40, loss=12, prefix="z", slices=["zh"])
    report = judged(rows)
    assert (report.verdict, rule(report, "Non-inferiority").state) == ("FAIL", "pass")
    assert "zh" in rule(report, "Slice regressions").detail


def test_one_unlucky_slice_among_many_is_put_down_to_chance():
    unlucky = pairs(40, loss=6, prefix="z", slices=["zh"])
    assert judged(pairs(600) + unlucky).verdict == "FAIL"
    many = [row for k in range(6) for row in pairs(100, prefix=f"s{k}-", slices=[f"s{k}"])]
    assert judged(many + unlucky).verdict == "PASS"


def test_a_slice_is_inconclusive_only_below_the_policys_number_of_cases():
    rows = three_configurations()
    assert judged(rows, None, "C", min_slice_pass_rate=0.9, min_slice_cases=7).verdict == "FAIL"
    assert judged(rows, None, "C", min_slice_pass_rate=0.9, min_slice_cases=8).verdict == "INCONCLUSIVE"
    assert judged(rows, None, "C", min_slice_pass_rate=0.9, slice_floors={"refunds": 0.8}).verdict == "PASS"
    assert judged(rows, None, "C", slice_floors={"refund": 0.8}).verdict == "INCONCLUSIVE"


def test_a_floor_is_met_exactly_at_its_value():
    assert judged(pairs(100, loss=7), None, min_pass_rate=0.93).verdict == "PASS"
    assert judged(pairs(100, loss=8), None, min_pass_rate=0.93).verdict == "FAIL"


@pytest.mark.parametrize(
    ("key", "observed", "columns"),
    [
        ("max_p95_latency_ms", 800, {"latency_ms": 800}),
        ("max_cost_per_correct", 0.02, {"cost": 0.02}),
        ("max_handoff_rate", 1, {"handoff": True}),
    ],
)
def test_a_ceiling_holds_fails_or_lacks_evidence(key, observed, columns):
    assert judged(pairs(100, **columns), **{key: observed}).verdict == "PASS"
    assert judged(pairs(100, **columns), **{key: observed * 0.99}).verdict == "FAIL"
    assert judged(pairs(100), **{key: observed}).verdict == "INCONCLUSIVE"


def test_timeouts_rank_slowest_for_latency():
    rows = change(pairs(200, latency_ms=10), "new", range(20), status="timeout")
    assert judged(rows, min_coverage=0.8, max_p95_latency_ms=50).verdict == "INCONCLUSIVE"


def test_weighted_and_raw_rates_stand_side_by_side():
    side = judged(pairs(50, loss=25, weight=1) + pairs(50, prefix="w", weight=9)).candidate
    assert (side.raw.rate, side.weighted.rate) == (0.75, 0.95)


@pytest.mark.parametrize(("counts", "verdict"), [((100, 2, 3), "PASS"), ((50, 1, 4), "FAIL")])
def test_the_cases_that_an_inconclusive_report_asks_for_settle_it(counts, verdict):
    lacking = judged(pairs(*counts)).shortfall
    times = 2 + lacking.more_cases // counts[0]
    assert lacking.detectable_effect > 0.05
    assert judged(pairs(*(count * times for count in counts))).verdict == verdict


@pytest.mark.parametrize("interval", ["tango", "exact"])
@pytest.mark.parametrize("cases", [20, 72])
def test_sides_that_agree_are_asked_for_just_the_cases_that_settle_it(cases, interval):
    enough = cases + judged(pairs(cases), interval=interval).shortfall.more_cases
    verdicts = [judged(pairs(size), interval=interval).verdict for size in (enough - 1, enough)]
    assert verdicts == ["INCONCLUSIVE", "PASS"]


def test_a_thin_slice_counts_groups_and_leaves_independent_cases_to_the_interval():
    report = judged(pairs(40, slices=["all"], group_id="one") + pairs(5, prefix="d", slices=["all"]))
    assert "Too few cases to say much about all (45 cases in 6 groups)." in [
        each.detail for each in report.caveats
    ]


def test_a_slice_or_a_configuration_in_another_spelling_is_the_same_one():
    rows = pairs(100, loss=1, slices=["refunds"])
    rows[1] |= {"config": "NEW", "slices": ["Ｒefunds."]}
    assert judged(rows) == judged(pairs(100, loss=1, slices=["refunds"]))


def test_order_and_exact_duplicates_change_nothing():
    rows = three_configurations()
    shuffled = random.Random(1).sample(rows + rows[:50], len(rows) + 50)
    assert content_hash(judged(shuffled, "A", "C")) == content_hash(judged(rows, "A", "C"))


@pytest.mark.parametrize(
    ("extra", "complaint"), [({"passed": False}, "disagree"), ({"attempt": 2, "group_id": "h"}, "group_id")]
)
def test_rows_that_contradict_each_other_are_refused(extra, complaint):
    rows = pairs(3, group_id="g")
    with pytest.raises(BadInput, match=f"'c0'.*{complaint}"):
        judged([*rows, rows[0] | extra])


def test_a_synthetic_case_can_veto_or_fail_a_release_but_moves_no_rate():
    passed, failed = (Attempt("passed"),), (Attempt("failed"),)
    real = [Case(f"r{i}", passed, passed, group=f"g{i}") for i in range(100)]

    def report(count, candidate):
        derived = [Case(f"s{i}", passed, candidate, group=f"g{i}", change="typos") for i in range(count)]
        return judge(Evidence(real + derived, Configurations(baseline="a", candidate="b"), ""), Policy())

    reports = [
        report(0, ()),
        report(1, failed),
        report(1, (Attempt("failed", critical=True),)),
        report(20, failed),
        report(20, (Attempt("timeout"),)),
    ]
    assert [each.verdict for each in reports] == ["PASS", "PASS", "FAIL", "FAIL", "INCOMPLETE"]
    assert all(
        (each.paired, each.candidate.raw) == (reports[0].paired, reports[0].candidate.raw) for each in reports
    )


def test_two_sides_that_fail_everything_do_not_make_a_pass():
    assert judged([row | {"passed": False} for row in pairs(320)]).verdict == "INCONCLUSIVE"


@pytest.mark.parametrize(
    ("failures", "policy", "verdict", "warned"),
    [
        (0, {}, "PASS", False),
        (2, {}, "PASS", True),
        (10, {}, "INCONCLUSIVE", True),
        (10, {"min_synthetic_pass_rate": 0}, "PASS", False),
    ],
)
def test_synthetic_failures_are_not_passed_over_for_want_of_a_baseline(failures, policy, verdict, warned):
    passed, failed, unanswered = ((Attempt(status),) for status in ("passed", "failed", "invalid"))
    cases = [Case(f"c{i}", passed, passed) for i in range(100)]
    cases += [
        Case(f"s{i}", unanswered, failed if i < failures else passed, change="inject") for i in range(10)
    ]
    report = judge(
        Evidence(cases, Configurations(baseline="recorded", candidate="new"), ""), Policy(**policy)
    )
    assert (report.verdict, "synthetic" in str(report.caveats)) == (verdict, warned)
