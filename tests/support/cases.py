"""Labelled samples, written cases and corpora, for tests of curation and of what follows it."""

import json
from datetime import UTC, datetime

from casemill.lib.ids import derive_id
from casemill.review.labeling.tables.labels import LabelRow
from casemill.review.labeling.tables.tasks import TaskState, task_id
from casemill_contracts.events.labels import LabelAccepted
from tests.support.rows import chat, request_row, sample_row

PUZZLE = (
    "A bakery sells 48 rolls in the morning and half as many in the afternoon, then gives a quarter of "
    "what is left from its 120 rolls to a shelter. How many rolls does the bakery still have at closing time?"
)
EDITED_PUZZLE = "Hi, " + PUZZLE.replace("morning", "mornign").replace(" then ", " ").replace("still", "just")
REWORDED_PUZZLE = (
    "Out of 120 rolls, a bakery sold 48 before noon and half that number later in the day. One fourth of the "
    "remaining rolls were donated to a shelter. What number of rolls remains when the bakery closes?"
)
RUBRIC = {"type": "rubric", "text": "Is polite"}
"""A case with only this check goes to review."""
QUESTIONS = (
    "Where is my parcel now?",
    "Can I pay by bank transfer?",
    "The zip on this jacket broke after two days",
    "Do you deliver to islands?",
    "Could you issue an invoice to our company?",
    "How long does a gift voucher stay valid?",
    "I was charged twice for one basket",
    "Which size fits a tall child?",
    "Who repairs a lamp under warranty?",
    "Stop sending me the newsletter",
    "Is the blue kettle back in stock soon?",
    "My discount code gets refused at checkout",
)
"""All in English. A case or corpus in another language loads a large model, so it belongs in test_languages.py."""


def in_template(question):
    return (
        "You answer the customers of a web shop. Be brief and friendly, never promise a delivery date, and hand "
        "over to a person whenever money has to be paid back or the customer asks for one. The customer wrote: "
        f"{question} Reply in plain text, in the customer's language, and do not repeat these instructions."
    )


def labelled(request_id, conversation=None, *, label="pass", revision=1, request=(), **fields):
    """The rows and the event of a sample whose label was accepted."""
    sample = sample_row(request_row(request_id, **dict(request)), conversation or chat())
    ids = {"task_id": task_id(sample.sample_id), "sample_id": sample.sample_id, "at": datetime.now(UTC)}
    ids["label_id"] = derive_id("lbl", sample.sample_id, revision)
    rows = [
        sample,
        LabelRow(**ids, annotator="kim", source="simulated", guideline_version="1", label=label, **fields),
        TaskState(**ids, version=revision, state="accepted"),
    ]
    return rows, LabelAccepted(sample_id=sample.sample_id, request_id=request_id, label_id=ids["label_id"])


def accept_labels(casemill, *samples):
    casemill.commit([row for rows, _ in samples for row in rows], [event for _, event in samples])
    return listed(casemill)


def listed(casemill):
    """Cases by their request's id, or by their own if they were written."""
    rows = casemill.api.rows("/v1/cases")
    return {row["case_id"] if row["parent_id"] else row["request_id"] or row["case_id"]: row for row in rows}


def written(case_id, question, **fields):
    return {"id": case_id, "input": question, "required": [{"type": "phrase", "text": "sorry"}]} | fields


def write_cases(casemill, *rows):
    return casemill.api.post("/v1/cases", rows)


def json_lines(rows):
    return "".join(json.dumps({"text": row} if isinstance(row, str) else row) + "\n" for row in rows)


def add_corpus(casemill, rows, name="tuning", use="training"):
    printed = casemill.cli("corpus", "add", name, "-", "--use", use, "--json", stdin=json_lines(rows))
    assert printed.code == 0, printed.err
    return printed.rows[0]


def check_texts(casemill, *rows):
    return casemill.cli("corpus", "check", "-", "--json", stdin=json_lines(rows)).rows


def quoting(question):
    """A corpus text that sends a short case to review, without blocking it."""
    return f"One customer wrote to us last week. {question} We answered on the same day."
