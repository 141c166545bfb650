"""What the upgrade recovers from rows as format 1 wrote them."""

from casemill.platform.db.migrate import MIGRATIONS, apply, statements
from casemill.review.labeling.tables.labels import LabelRow
from casemill.traffic.redaction.public import withdraw
from tests.support.labeling import Person, draw, send_labels, task_of


def test_slips_earlier_codes_and_flagged_sessions_are_recovered(installation):
    casemill = installation.start()
    (slipped,) = draw(casemill, ["slipped"])
    ada, store = Person(casemill, "ada"), casemill.store
    ada.label_next("pass")
    ada.do("label", {"label": "fail"}, amend=True)
    flagged, sibling = draw(casemill, ["a", "b"], session_id="one")
    (revised,) = draw(casemill, ["revised"], session_id="two")
    send_labels(casemill, (slipped, "fail", "bo"), (revised, "fail", "bo"), (revised, "fail", "ada"))
    send_labels(casemill, (revised, "pass", "ada"), replace=True)
    old = {"amends": False, "guideline_version": "0"}
    store.insert(
        label.model_copy(update=old | {"codes": () if label.passed else ("retired_code",)})
        for label in store.where(LabelRow)
    )
    store.insert([withdraw(flagged, "ada", casemill.clock())])

    for _ in range(2):
        apply(store, statements(MIGRATIONS / "0002_format_2"))
    casemill = installation.start()

    assert {(row["tasks"], row["observed"]) for row in casemill.api.rows("/v1/labels/agreement")} == {(2, 1)}
    listed = {row["version"]: row for row in casemill.api.rows("/v1/guidelines")}
    assert (listed["0"]["text"], listed["0"]["codes"]) == ("", ["retired_code"])
    assert listed["1"]["text"] == casemill.settings.labeling.guideline
    assert {row["sample_id"] for row in casemill.api.rows("/v1/samples")} == {slipped, revised}
    export = list(casemill.api.rows("/v1/labels"))
    assert {row["status"] for row in casemill.api.post("/v1/labels", {"rows": export})["rows"]} == {
        "unchanged"
    }
    assert task_of(casemill, sibling)["state"] == "rejected"
