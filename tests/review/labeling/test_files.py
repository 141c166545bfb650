import csv
import io
import json

from casemill.review.labeling.tables.labels import COUNTED_LABELS, LabelRow, accepted_labels
from tests.support.labeling import draw, send_labels, task_of
from tests.support.rows import chat


def write(path, rows):
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def read_csv(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline="")))


def test_bad_rows_are_reported_by_line_and_the_rest_loads(casemill, tmp_path):
    a, b, c = draw(casemill, ["a", "b", "c"])
    file = tmp_path / "labels.csv"
    file.write_text(
        f"Sample ID;Label;Annotator\n{a};PASS;Ada\nsmp_secret;pass;Ada\n{b};secret;Ada\n{b};fail;\n"
        f"{c};;\n{b};Fail ;Ada\n{a};fail;ada\n"
    )

    printed = casemill.cli("labels", "import", file)

    assert (printed.code, printed.out) == (2, "Labels: 2 added, 1 left empty, 4 refused.\n")
    causes = [
        "3: unknown sample",
        "4: unknown label value",
        "5: the annotator is missing",
        "8: an earlier row",
    ]
    assert all(f"{file}:{cause}" in printed.err for cause in causes)
    assert "secret" not in printed.err
    assert {key: found.label.passed for key, found in accepted_labels(casemill.store, [a, b, c]).items()} == {
        a: True,
        b: False,
    }


def test_importing_twice_changes_nothing_and_a_changed_row_needs_replace(casemill, tmp_path):
    (sample,) = draw(casemill, ["r"])
    row = {"sample_id": sample, "label": "pass", "annotator": "ada"}
    file = write(tmp_path / "labels.jsonl", [row])
    assert casemill.cli("labels", "import", file).code == 0
    before = task_of(casemill, sample)

    assert casemill.cli("labels", "import", file).out == "Labels: 0 added, 1 already there.\n"
    write(file, [row | {"label": "fail"}])
    assert "--replace" in casemill.cli("labels", "import", file).err
    assert task_of(casemill, sample) == before

    assert casemill.cli("labels", "import", file, "--replace").out == "Labels: 0 added, 1 revised.\n"
    assert [label["label"] for label in task_of(casemill, sample)["labels"]] == ["pass", "fail"]
    assert [row["passed"] for row in casemill.store.query(COUNTED_LABELS)] == [False]
    assert [row["label"] for row in casemill.cli("labels", "export").rows] == ["fail"]


def test_one_imported_label_each_counts_at_once_even_where_two_are_needed(casemill):
    samples = draw(casemill, ["a"], signals=("safety_block",)) + draw(casemill, ["b"], purpose="shadow")

    send_labels(casemill, *((sample, "pass", "ada") for sample in samples))

    counted = {row["sample_id"]: row["accepted"] for row in casemill.store.query(COUNTED_LABELS)}
    assert counted == dict(zip(samples, (False, True), strict=True))


def test_free_text_in_a_label_is_redacted_and_its_checks_are_kept(casemill):
    (sample,) = draw(casemill, ["r"])
    address = "leak.marker@example.org"
    fields = {
        "corrected_answer": f"We wrote to {address}.",
        "note": address,
        "must_say": f"refund\n{address}",
        "checks": json.dumps(
            {"forbidden": [{"type": "tool_call", "name": "mail", "arguments": {"to": address}}]}
        ),
    }

    statuses = [send_labels(casemill, (sample, "fail", "ada", fields))[0]["status"] for _ in range(2)]

    assert statuses == ["added", "unchanged"]
    assert "leak.marker" not in casemill.everything_stored()
    (label,) = casemill.store.where(LabelRow)
    assert (label.checks.required[0].text, label.checks.forbidden[0].name) == ("refund", "mail")


def test_a_sheet_goes_out_as_text_and_comes_back_as_labels(casemill, tmp_path):
    first, _ = draw(casemill, ["a", "b"], conversation=chat("我的订单在哪里？"), stratum="low_rating")
    sheet, exported = tmp_path / "tasks.csv", tmp_path / "labels.csv"
    casemill.cli("tasks", "export", "-o", sheet)
    rows = read_csv(sheet.read_text())
    assert rows[0]["conversation"] == "[0 user] 我的订单在哪里？\n\n[1 answer] It ships tomorrow."
    assert "low_rating" not in sheet.read_text()
    rows[0] |= {
        "label": "fail",
        "critical": "TRUE",
        "codes": "Wrong answer; tone",
        "note": "=1+1",
        "rubric": "x",
    }
    with sheet.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)

    assert (
        casemill.cli("labels", "import", sheet, "--annotator", "ada").out
        == "Labels: 1 added, 1 left empty.\n"
    )

    casemill.cli("labels", "export", "-o", exported)
    (row,) = read_csv(exported.read_text())
    assert (row["sample_id"], row["note"], row["codes"]) == (first, "'=1+1", "tone; wrong_answer")
    assert casemill.cli("labels", "import", exported).out == "Labels: 0 added, 1 already there.\n"
    audited = {row["action"] for row in casemill.api.rows("/v1/audit", subject=first)}
    assert audited == {"task.export", "label.import", "label.export"}


def test_agreement_keeps_sources_apart(casemill):
    samples = draw(casemill, list("abcd"))
    for annotator, source, labels in [
        ("ada", "human", "pass pass fail fail"),
        ("bo", "human", "pass fail fail fail"),
        ("judge", "model", "pass pass fail fail"),
    ]:
        rows = zip(samples, labels.split(), [annotator] * 4, strict=True)
        send_labels(casemill, *rows, source=source)

    rows = casemill.cli("labels", "agreement", "--json").rows

    assert {row["source"] for row in rows} == {"human"}
    (pair,) = (row for row in rows if row["annotators"])
    assert (pair["annotators"], pair["tasks"], pair["kappa"], pair["thin"]) == (["ada", "bo"], 4, 0.5, True)
    assert "undefined" in casemill.cli("labels", "agreement").out


def test_a_file_without_a_needed_column_gets_one_message(casemill, tmp_path):
    file = write(tmp_path / "labels.jsonl", [{"Sample ID": "smp_1", "verdict": "pass"}] * 3)

    printed = casemill.cli("labels", "import", file)

    assert (printed.code, printed.err.count("\n")) == (2, 1)
    assert "has no column label." in printed.err
