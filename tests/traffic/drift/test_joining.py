"""Which moves the hourly path takes for one incident."""

from dataclasses import replace

import pytest

from tests.support.drift_traffic import Mood, Simulation, made_up_material

MATERIAL = made_up_material()
USUAL = Mood(800)
FAILING = replace(USUAL, rates={"error": 0.3}, where="tenant=birch")


def signals(*stretches):
    """The leading signal of each alert, after a calm day and then each number of windows in a mood."""
    simulation = Simulation(MATERIAL)
    assert simulation.run(25, USUAL) == []
    for windows, mood in stretches:
        simulation.run(windows, mood)
    return sorted(each.cell.signal for each in simulation.evidence.values())


def test_a_topic_that_merely_comes_with_errors_is_an_alert_of_its_own():
    both = replace(USUAL, new_topic=0.2, rates={"refusal": 0.2})
    assert signals((3, both)) == ["refusal", "topic"]


def test_a_topic_that_is_refused_leads_one_alert():
    assert signals((3, replace(USUAL, new_topic=0.2, topic_rates={"refusal": 0.8}))) == ["topic"]


@pytest.mark.parametrize("apart", [0, 6])
def test_a_second_new_topic_is_a_second_alert(apart):
    first = replace(USUAL, new_topic=0.2)
    assert signals((apart, first), (4, replace(first, second_topic=0.3))) == ["topic"] * 2


def test_a_price_that_rises_everywhere_is_no_effect_of_one_tenants_errors():
    dearer = replace(FAILING, prices={"large": 6e-6, "small": 6e-7})
    assert signals((3, dearer)) == ["cost", "error"]


def test_a_price_that_rises_hours_after_errors_did_is_no_effect_of_them():
    failing = replace(FAILING, where="")
    dearer = replace(failing, prices={"large": 6e-6, "small": 6e-7})
    assert signals((3, failing), (2, dearer)) == ["cost", "error"]


def test_a_version_joins_only_the_moves_of_its_own_requests():
    moved = replace(USUAL, rates={"personal_data": 0.3, "repetition": 0.2})
    elsewhere = {"prompt_version": {"v1": 0.69, "v2": 0.29, "other-app": 0.02}}
    assert len(signals((3, replace(moved, shares=elsewhere)))) == 2
    assert len(signals((3, replace(moved, shares={"prompt_version": {"v3": 1}})))) == 1


def test_a_second_tenant_that_fails_soon_after_the_first_has_paged_is_an_alert_of_its_own():
    simulation = Simulation(MATERIAL)
    simulation.run(25, USUAL)
    simulation.run(2, FAILING)
    simulation.run(2, replace(FAILING, where="tenant=cedar"))
    assert [each.cell.slice for each in simulation.evidence.values()] == ["tenant=birch", "tenant=cedar"]
