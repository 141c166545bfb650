from concurrent.futures import ThreadPoolExecutor

import pytest

from casemill.lib.errors import Conflict
from casemill.traffic.drift.tables.alerts import find_alert


def life(casemill, name):
    alert = find_alert(casemill.store, name)
    return alert.state, [each.why for each in alert.history if each.state == "note"]


def test_a_note_is_redacted_and_leaves_the_state_alone_also_once_the_alert_is_over(casemill, scene):
    name = scene.alert().alert_id
    noted = casemill.cli("drift", "note", name, "Ask jo@example.com", "--json").rows[0]
    assert (noted["state"], noted["history"][-1]["state"]) == ("page", "note")
    casemill.cli("drift", "resolve", name, "--why", "Fixed")
    assert casemill.cli("drift", "note", name, "The review is on Monday").code == 0
    state, notes = life(casemill, name)
    assert (state, len(notes), "jo@example.com" in notes[0]) == ("resolved", 2, False)
    viewer = casemill.token_for("vic", "viewer")
    assert casemill.cli("drift", "note", name, "Mine", token=viewer).code == 2
    assert "Monday" not in casemill.cli("drift", "show", name, token=viewer).out
    assert casemill.cli("drift", "note", name, "  ").code == 2


def test_a_retry_or_a_double_click_stores_one_note_and_the_same_words_later_store_another(casemill, scene):
    name = scene.alert().alert_id

    def note(**more):
        casemill.api.post(f"/v1/drift/alerts/{name}/note", {"why": "Still failing", **more})
        return len(life(casemill, name)[1])

    with ThreadPoolExecutor(2) as clicks:
        assert list(clicks.map(lambda _: note(seen=1), range(2))) == [1, 1]
    assert (note(), note(seen=2)) == (1, 2)
    casemill.clock.advance(minutes=20)
    assert note() == 3


def test_a_note_or_a_new_headline_stops_no_acknowledgement_but_a_new_headline_stops_closing(casemill, scene):
    name = scene.alert("latency", levels=(800, 4000), until=3).alert_id
    casemill.cli("drift", "note", name, "Looking")
    scene.alert("error", name=name, state=None)
    for action in ("accept", "resolve", "mute"):
        period = {"period": "1h"} if action == "mute" else {}
        with pytest.raises(Conflict, match="its headline"):
            casemill.api.post(
                f"/v1/drift/alerts/{name}/{action}", {"why": "Slow is fine", "seen": 1, **period}
            )
    taken = casemill.api.post(f"/v1/drift/alerts/{name}/acknowledge", {"why": "On it", "seen": 1})
    assert [each["state"] for each in taken["history"]] == ["page", "note", "headline", "acknowledged"]
    casemill.cli("drift", "note", name, "Rolled back")
    assert (
        casemill.api.post(f"/v1/drift/alerts/{name}/resolve", {"why": "Over", "seen": 4})["state"]
        == "resolved"
    )
