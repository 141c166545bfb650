from casemill.release.rollout.arms import Drawn
from casemill.release.rollout.canary import pass_rate


def drawn(count, stratum, source, passed=True):
    return [
        Drawn(session=f"{stratum}{source}{i}", stratum=stratum, weight=10, passed=passed, source=source)
        for i in range(count)
    ]


def test_labeling_one_stratum_faster_does_not_bias_the_pass_rate():
    rows = (
        drawn(20, "low_rating", "human", passed=False)
        + drawn(20, "quiet", "human")
        + drawn(60, "quiet", None)
    )
    assert pass_rate(rows, "human").value == 0.8


def test_a_stratum_without_labels_of_the_chosen_source_is_unknown():
    labelled = drawn(60, "quiet", "human")
    assert pass_rate(labelled + drawn(40, "error", "model"), "human").low < 0.6
    assert pass_rate(labelled + drawn(90, "error", None), "human") is None
