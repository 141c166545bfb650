"""Rows of a results file, and the gate's pure core on them."""

from casemill.release.gate.imported import gather
from casemill.release.gate.verdict import Evidence, judge
from casemill_contracts.policy import Policy
from casemill_contracts.report import Configurations
from casemill_contracts.results import ResultRecord


def pairs(n, gain=0, loss=0, prefix="c", **columns):
    """Rows of `old` and `new` on n cases: the gains, the losses, and then cases that both pass."""
    return [
        {"case_id": f"{prefix}{i}", "config": config, "passed": passed, **columns}
        for i in range(n)
        for config, passed in (("old", i >= gain), ("new", not gain <= i < gain + loss))
    ]


def judged(rows, baseline="old", candidate="new", **policy):
    cases = gather(
        [ResultRecord.model_validate(row) for row in rows],
        baseline,
        candidate,
        Policy(**policy).count_as_failed,
    )
    evidence = Evidence(cases, Configurations(baseline=baseline, candidate=candidate), results_hash="")
    return judge(evidence, Policy(**policy))


def three_configurations():
    """120 cases. A fails 5 critically; B is right most often but fails 2 critically; C fails 3 plainly."""
    failures = {"A": range(10, 15), "B": (20, 90), "C": (0, 30, 100)}
    return [
        {
            "case_id": f"case-{i}",
            "config": config,
            "passed": i not in failed,
            "critical": i in failed and config != "C",
            "slices": ["refunds" if i < 7 else "orders" if i < 70 else "accounts"],
        }
        for config, failed in failures.items()
        for i in range(120)
    ]


THREE_FLOORS = {"max_critical": 0, "min_pass_rate": 0.96, "min_slice_pass_rate": 0.85}
