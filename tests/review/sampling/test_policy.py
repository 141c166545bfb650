import pytest
from pydantic import ValidationError

from casemill.platform.settings.sampling import SamplingSettings


@pytest.mark.parametrize(
    ("strata", "words"),
    [
        ({"vip": ["plan"]}, "FIELD=VALUE"),
        ({"vip": ["plan=gold"]}, "attributes.KEY"),
        ({"vip": ["model>a"]}, "not a number"),
        ({"vip": ["latency_ms>nan"]}, "with a number"),
        ({"vip": ["refused=maybe"]}, "true or false"),
        ({"vip": []}, "at least 1"),
        ({"control": ["model=a"]}, "reserved"),
        ({"a/b": ["model=a"]}, "pattern"),
    ],
)
def test_bad_stratum_is_refused_with_its_cause(strata, words):
    with pytest.raises(ValidationError, match=words):
        SamplingSettings(strata=strata)


def test_version_follows_the_settings_and_the_order_of_strata():
    a, b = {"a": ["model=a"]}, {"b": ["tool=b"]}
    policies = [{}, {"budget": 100}, {"seed": "x"}, {"strata": a | b}, {"strata": b | a}]
    assert len({SamplingSettings(**policy).version for policy in policies}) == len(policies)
    assert SamplingSettings(window="24h").version == SamplingSettings().version
