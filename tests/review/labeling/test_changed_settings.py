import csv
import html
import io
import re

from casemill.review.labeling.tables.labels import accepted_labels
from tests.support.labeling import draw, send_labels, task_of

FIRST = {"guideline": "Be kind.", "guideline_version": "1", "codes": ["rude", "late"]}
SECOND = {"guideline": "Be brief.", "guideline_version": "2", "codes": ["long"]}


def lease_for(casemill, annotator):
    return casemill.api.post("/v1/leases", {"annotator": annotator})["lease"]


def versions(casemill, sample):
    return [label["guideline_version"] for label in task_of(casemill, sample)["labels"]]


def form_on(casemill, page):
    """Where the page sends its judgement."""
    return html.unescape(re.search('id="judgement" data-post="([^"]+)"', casemill.http.get(page).text)[1])


def test_no_change_of_settings_reopens_an_accepted_task(installation):
    casemill = installation.start()
    *labelled, _ = draw(casemill, list("abc"), signals=("retry",))
    rows = [(sample, "fail", "ada") for sample in labelled]
    send_labels(casemill, *rows)
    before = [task_of(casemill, sample) for sample in labelled]

    casemill = installation.start(double_share=1, high_risk=["retry"])
    draw(casemill, list("abc"), purpose="targeted", signals=("retry",))

    assert {row["status"] for row in send_labels(casemill, *rows)} == {"unchanged"}
    assert [task_of(casemill, sample) for sample in labelled] == before
    send_labels(casemill, (labelled[0], "pass", "ada"), replace=True)
    assert accepted_labels(casemill.store, labelled).keys() == set(labelled)


def test_work_that_was_opened_under_one_guideline_is_stored_under_it(installation, tmp_path):
    casemill = installation.start(**FIRST)
    leased, disputed, on_sheet, on_lines, later = draw(casemill, list("abcde"))
    send_labels(casemill, (disputed, "pass", "bo"), (disputed, "fail", "cy", {"codes": "late"}))
    lease = lease_for(casemill, "ada")
    decision = form_on(casemill, f"/labeling/tasks/{disputed}")
    sheet = csv.DictReader(io.StringIO(casemill.cli("tasks", "export", "--format", "csv").out[1:]))
    filled = [row for row in sheet if row["sample_id"] == on_sheet]
    filled += [row for row in casemill.cli("tasks", "export").rows if row["sample_id"] == on_lines]
    casemill.cli("labels", "export", "-o", tmp_path / "labels.csv")

    casemill = installation.start(**SECOND)

    failure = {"label": "fail", "codes": ["rude"]}
    assert lease_for(casemill, "ada") == lease
    casemill.api.post(f"/v1/leases/{lease['lease_id']}/label", failure)
    casemill.http.post(decision, json=failure).raise_for_status()
    casemill.api.post("/v1/labels", {"rows": [row | failure for row in filled], "annotator": "ada"})
    send_labels(casemill, (later, "fail", "ada", {"codes": "long"}))
    found = [versions(casemill, sample) for sample in (leased, disputed, on_sheet, on_lines, later)]
    assert found == [["1"], ["1"] * 3, ["1"], ["1"], ["2"]]
    assert {step["guideline_version"] for step in task_of(casemill, leased)["transitions"]} == {"1"}
    printed = casemill.cli("labels", "import", tmp_path / "labels.csv")
    assert (printed.code, printed.out) == (0, "Labels: 0 added, 2 already there.\n")
    assert "unknown failure code" in send_labels(casemill, (later, "fail", "bo", {"codes": "x"}))[0]["reason"]


def test_changed_text_under_an_unchanged_version_gets_a_version_of_its_own(installation):
    first, second, third = draw(installation.start(**FIRST), list("abc"))

    casemill = installation.start(**FIRST | {"guideline": "Be strict."})
    send_labels(casemill, (first, "pass", "ada"))
    [changed] = versions(casemill, first)
    assert changed.startswith("1-")
    assert lease_for(casemill, "bo")["guideline_version"] == changed
    assert changed in casemill.http.get("/labeling/queue").text

    casemill = installation.start(**FIRST | {"guideline": " Be\nkind.", "codes": ["late", "rude"]})
    send_labels(casemill, (third, "pass", "ada"))
    assert [versions(casemill, sample) for sample in (second, third)] == [[], ["1"]]
    assert "Version 1 (current)" in casemill.cli("labels", "guidelines").out
    listed = casemill.cli("labels", "guidelines", "--json").rows
    assert [(row["version"], row["text"], row["current"]) for row in listed] == [
        ("1", "Be kind.", True),
        (changed, "Be strict.", False),
    ]
