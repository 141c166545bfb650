from casemill.release.rollout.arms import Drawn
from casemill.release.rollout.canary import pass_rate


def drawn(count, stratum, source, passed=True, reached=None):
    return [
        Drawn(
            session=f"{stratum}{source}{i}",
            stratum=stratum,
            weight=10,
            passed=passed,
            source=source,
            reached=source == "human" if reached is None else reached,
        )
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


def test_samples_that_labeling_passed_over_could_be_passes_or_failures():
    passes = drawn(80, "quiet", "human")
    assert pass_rate(passes + drawn(20, "quiet", None, reached=True), "human") is None
    assert pass_rate(passes + drawn(4, "quiet", None, reached=True), "human").low < 0.9
