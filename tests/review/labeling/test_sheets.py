"""One installation for all, in which each test has an application of its own."""

import csv
import io
import tempfile
from datetime import timedelta
from zipfile import ZipFile

import pytest
from openpyxl import load_workbook

from casemill.client import Client
from casemill.lib.errors import BadInput, Forbidden, TooLarge
from casemill.review.labeling.sheets import uploads, workbook
from casemill.review.labeling.tables.labels import LabelRow
from casemill_contracts.api.label_files import LabelOptions
from casemill_contracts.chat import Conversation, Message
from tests.support.browser import console_page
from tests.support.labeling import Installation, draw, send_labels, task_of
from tests.support.rows import chat, request_row

GUIDELINE = "Pass if it helps.\n=Never guess."


@pytest.fixture(scope="module")
def casemill(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sheets") / "data"
    with Installation(folder) as installation:
        yield installation.start(guideline=GUIDELINE, guideline_version="2.0")


def shadows(casemill, app, count, **facts):
    """Samples that have tasks, and leave the one frame to the test of the estimate."""
    return draw(casemill, [f"{app}{n}" for n in range(count)], app=app, purpose="manual", **facts)


def exported(casemill, path, **query):
    reply = casemill.http.get(path, params=query)
    assert reply.status_code == 200, reply.text
    return reply.content


def filled(content, **by_row):
    """`r2={"label": "pass"}` types into row 2."""
    book, file = load_workbook(io.BytesIO(content)), io.BytesIO()
    columns = [cell.value for cell in book.active[1]]
    for row, cells in by_row.items():
        for name, value in cells.items():
            book.active.cell(int(row[1:]), columns.index(name) + 1, value)
    book.save(file)
    return file.getvalue()


def upload(casemill, content, **options):
    return Client(casemill.http).labels.upload(content, LabelOptions(**options)).rows


def test_a_sheet_has_no_prompt_and_says_who_took_it_and_until_when(casemill, tmp_path):
    prompts = [Message(role=role, content="PROMPT") for role in ("system", "developer")]
    conversation = Conversation(messages=[*prompts, *chat("你好\x07", "=1+1").messages])
    now = casemill.clock()
    shadows(casemill, "stamp", 1, conversation=conversation)
    draw(casemill, ["old"], app="stamp", purpose="manual", arrived_at=now - timedelta(days=175))
    token = casemill.token_for("Lin", "curator")

    for name in ("tasks.csv", "tasks.xlsx"):
        assert casemill.cli("tasks", "export", "--app", "stamp", "-o", tmp_path / name, token=token).code == 0

    new, old = csv.DictReader(io.StringIO((tmp_path / "tasks.csv").read_text("utf-8-sig")))
    soon, later = (str((now + timedelta(days=days)).date()) for days in (5, 30))
    assert new["conversation"] == "[2 user] 你好\x07\n\n[3 answer] =1+1"
    assert (new["guideline_version"], new["exported_by"]) == ("2.0", "Lin")
    assert (new["delete_by"], old["delete_by"]) == (later, soon)
    tasks, guideline = load_workbook(tmp_path / "tasks.xlsx")
    about = dict(guideline.values)
    assert (about["Exported by"][:3], about["Delete by"][:10], about["Guideline version"]) == (
        "Lin",
        soon,
        "2.0",
    )
    assert (about["Guideline"], about[None]) == tuple(GUIDELINE.splitlines())
    lists = {each.promptTitle: each.formula1 for each in tasks.data_validations.dataValidation}
    codes = [cell.value for (cell,) in guideline[lists["codes"].partition("!")[2]]]
    assert (lists["label"], codes) == ('"pass,fail,privacy"', list(casemill.settings.labeling.codes))
    with ZipFile(tmp_path / "tasks.xlsx") as parts:
        xml = b"".join(map(parts.read, parts.namelist()))
    assert (b"PROMPT" in xml, b"<f>" in xml) == (False, False)


def test_an_error_names_the_row_and_a_respelt_version_is_found(casemill, tmp_path):
    shadows(casemill, "rows", 4, conversation=chat("a line\n" * 50))
    text = exported(casemill, "/v1/tasks/export", app="rows", format="csv").decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    rows[0] |= {"label": "pass", "annotator": "ada", "guideline_version": "2"}
    rows[1] |= {"label": "privacy"}
    rows[2] |= {"note": "unsure"}
    with (file := tmp_path / "tasks.csv").open("w", newline="") as out:
        csv.writer(out, delimiter=";").writerows([rows[0], *(row.values() for row in rows)])

    printed = casemill.cli("labels", "import", file, "--json")

    assert f"{file}:4: the label is empty, though the row has something in note" in printed.err
    outcomes = [(2, 2, "added"), (3, 55, "flagged"), (4, 108, "refused"), (5, 161, "empty")]
    assert [(each["row"], each["line"], each["status"]) for each in printed.rows] == outcomes
    assert task_of(casemill, rows[0]["sample_id"])["labels"][0]["guideline_version"] == "2.0"
    assert task_of(casemill, rows[1]["sample_id"])["state"] == "rejected"


def test_labels_come_back_unchanged_and_an_old_sheet_undoes_no_correction(casemill):
    notes = ["=1+1", "''=1", "<r><t>x</t></r>", "007"]
    samples = shadows(casemill, "back", len(notes))
    said = zip(samples, notes, strict=True)
    send_labels(
        casemill, *((each, "fail", "ada", {"note": note, "must_say": "refund"}) for each, note in said)
    )
    sheet = exported(casemill, "/v1/labels", app="back", format="xlsx", conversation=True)
    (_, second, *_) = load_workbook(io.BytesIO(sheet)).active.values
    assert second[1] == "[0 user] Where is my order?\n\n[1 answer] It ships tomorrow."
    assert [row.status for row in upload(casemill, sheet, replace=True)] == ["unchanged"] * 4

    corrected = filled(sheet, r2={"codes": "TONE"})
    assert [upload(casemill, corrected, replace=True)[0].status for _ in "12"] == ["replaced", "unchanged"]

    assert "revised after the sheet was exported" in upload(casemill, sheet, replace=True)[0].reason
    assert task_of(casemill, second[0])["labels"][-1]["codes"] == ["tone"]


def test_a_turn_is_marked_by_the_number_that_the_sheet_shows(casemill):
    messages = [Message(role="system", content="PROMPT"), *chat().messages, *chat("Thanks", "Bye").messages]
    shadows(casemill, "turn", 2, conversation=Conversation(messages=messages))
    sheet = exported(casemill, "/v1/tasks/export", app="turn", format="xlsx")
    _, (first, shown, *_), _ = load_workbook(io.BytesIO(sheet)).active.values
    assert "[2 assistant] It ships" in shown
    marks = {"r2": {"label": "fail", "wrong_at": "[2 assistant]"}, "r3": {"label": "fail", "wrong_at": 3}}

    _, of_a_user = upload(casemill, filled(sheet, **marks), annotator="ada")

    assert "a message of the assistant" in of_a_user.reason
    assert task_of(casemill, first)["labels"][0]["wrong_at"] == 2
    for kind in ("csv", "xlsx", "jsonl"):
        labels = exported(casemill, "/v1/labels", app="turn", format=kind)
        assert [row.status for row in upload(casemill, labels)] == ["unchanged"]


def test_a_filtered_sheet_says_beforehand_what_it_does_to_the_estimate(casemill, tmp_path):
    names, file = [f"frame{n}" for n in range(40)], tmp_path / "tasks.xlsx"
    draw(casemill, names, app="frame")
    casemill.commit(request_row(name, app="frame", model="picked") for name in names[3::4])

    whole = casemill.cli("tasks", "export", "--app", "frame", "--limit", 10, "-o", file)
    picked = casemill.cli("tasks", "export", "--where", "model=picked", "-o", file)

    assert "Labeling only" not in whole.err
    assert "passes over 30 samples" in picked.err
    assert "passes over 30 samples" in dict(load_workbook(file)["Guideline"].values)["Quality estimate"]
    draw(casemill, ["failed"], app="frame", stratum="error", error="timeout")
    assert "leaves 1 stratum without a label" in casemill.cli("tasks", "export", "--where", "error=*").err
    file.write_bytes(filled(file.read_bytes(), **{f"r{n}": {"label": "fail"} for n in range(2, 12)}))
    assert "30 samples were passed over" in casemill.cli("labels", "import", file, "--annotator", "ada").err


def test_what_is_too_large_is_refused_whole(casemill, monkeypatch):
    first, _ = shadows(casemill, "large", 2)
    start = f"sample_id,label,annotator\n{first},pass,ada\n".encode()
    refusals = {
        "32 MiB": b"x" * uploads.MAX_BYTES,
        "20,000 rows": b"a,,\n" * 20_000,
        "too many cells": b"," * 4_000_000,
    }
    for cause, rest in refusals.items():
        with pytest.raises(TooLarge, match=cause):
            upload(casemill, start + rest)
    with pytest.raises(BadInput, match="compressed"):
        upload(casemill, b"\x1f\x8b")
    with pytest.raises(Forbidden):
        Client(casemill.as_role("labeler").http).labels.upload(start)
    monkeypatch.setattr(workbook, "MAX_SHEET_ROWS", 1)

    assert casemill.http.get("/v1/tasks/export?app=large&format=xlsx").status_code == 413
    assert not casemill.store.among(LabelRow, "sample_id", [first])
    assert not list(casemill.api.rows("/v1/audit", subject=first))


@pytest.mark.trial
def test_the_page_exports_a_filtered_sheet_and_takes_it_back(casemill, monkeypatch, caplog):
    shadows(casemill, "page", 5, model="small")
    draw(casemill, ["other"], app="page", purpose="manual", model="large")
    address = "leak.marker@example.org"
    spilled = []
    monkeypatch.setattr(tempfile.SpooledTemporaryFile, "rollover", spilled.append)

    def send(content):
        page.set_input_files("[name=file]", {"name": "a.xlsx", "mimeType": "text/plain", "buffer": content})
        with page.expect_navigation():
            page.get_by_role("button", name="Upload").click()
        return " ".join(page.inner_text("main").split())

    with console_page(casemill) as page:
        page.goto("/labeling/sheets?app=page")
        page.get_by_label("Condition").fill("model=small")
        page.get_by_role("button", name="Add").click()
        page.wait_for_url("**where=**")
        with page.expect_download() as download:
            page.get_by_role("link", name="Tasks as xlsx").click()
        typed = {"r2": {"label": "pass"}, "r3": {"label": "fail", "note": address}, "r4": {"note": address}}
        padded = io.BytesIO(filled(download.value.path().read_bytes(), **typed, r5={"label": "privacy"}))
        with ZipFile(padded, "a") as parts:
            parts.writestr("xl/media/picture.png", bytes(2**21))
        page.get_by_label("Labeler, for").fill("ada")

        assert "has no column sample_id" in send(b"id,label\n1,pass\n")
        shown = send(padded.getvalue())

        assert "Added 2 Flagged as personal 1 Left empty 1 Refused 1" in shown
        assert "4 The label is empty" in shown
        assert "Added 2–3" in shown
        assert "note of row 3." in shown
        page.reload()
        assert " ".join(page.inner_text("main").split()) == shown
        page.get_by_role("link", name="Upload again").click()
        page.get_by_label("Labeler, for").fill("ada")
        assert "Added 0 Already there 2 Flagged as personal 1" in send(padded.getvalue())

    assert not spilled
    assert "leak.marker" not in casemill.everything_stored() + caplog.text
