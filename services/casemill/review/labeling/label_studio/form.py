"""The form that annotators see in Label Studio. Its controls are named as the columns of an import."""

import html
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from casemill.review.labeling.subjects import Subject
from casemill.review.labeling.tables.guidelines import GuidelineRow
from casemill_contracts.api.label_files import PRIVACY

_TEXT_AREAS = {
    "corrected_answer": "Corrected answer",
    "must_say": "Must say (a phrase on each line)",
    "must_not_say": "Must not say",
    "must_call": "Must call (a tool on each line)",
    "must_not_call": "Must not call",
    "rubric": "Rubric lines",
    "checks": "Other checks, as JSON",
    "note": "Note",
}


def label_config(codes: Sequence[str]) -> str:
    choices = "".join(f'<Choice value="{code}"/>' for code in codes)
    areas = "".join(
        f'<Header size="6" value="{title}"/>'
        f'<TextArea name="{name}" toName="turns" rows="2" editable="true" maxSubmissions="1"/>'
        for name, title in _TEXT_AREAS.items()
    )
    return f"""<View>
  <Header size="6" value="Guideline version $guideline_version"/>
  <Paragraphs name="turns" value="$turns" layout="dialogue"/>
  <Choices name="label" toName="turns" required="true" showInline="true">
    <Choice value="pass"/><Choice value="fail"/><Choice value="{PRIVACY}" hint="Personal data is visible"/>
  </Choices>
  <View visibleWhen="choice-selected" whenTagName="label" whenChoiceValue="fail">
    <Choices name="critical" toName="turns"><Choice value="critical"/></Choices>
    <Choices name="codes" toName="turns" choice="multiple" showInline="true">{choices}</Choices>
  </View>
  <Collapse><Panel value="Correction, checks and note"><View>{areas}</View></Panel></Collapse>
</View>"""


def instructions(guideline: GuidelineRow) -> str:
    described = (f"{code}: {description}" for code, description in guideline.descriptions.items())
    lines = (html.escape(line) for line in (*guideline.text.splitlines(), *described) if line.strip())
    return f"<h3>Guideline version {html.escape(guideline.version)}</h3><p>{'</p><p>'.join(lines)}</p>"


def task_data(subject: Subject, guideline_version: str) -> dict[str, Any]:
    return {
        "task_id": subject.task.task_id,
        "sample_id": subject.task.subject_id,
        "guideline_version": guideline_version,
        "turns": [{"author": speaker, "text": words} for speaker, words in subject.turns()],
    }


def blank(data: Mapping[str, Any]) -> dict[str, Any]:
    notice = "Words in this conversation were flagged as personal data. Its annotations are kept until the next sync."
    return {**data, "turns": [{"author": "Casemill", "text": notice}]}


def annotations(task: Mapping[str, Any], emails: Mapping[int, str]) -> Iterator[dict[str, Any]]:
    """A remote task's annotations as rows to import, oldest first. A skip is none."""
    for annotation in sorted(task["annotations"], key=lambda each: each["id"]):
        if annotation["was_cancelled"]:
            continue
        values = {part.get("from_name"): part.get("value", {}) for part in annotation["result"]}
        label = "".join(values.get("label", {}).get("choices", ()))
        row = {name: "\n".join(values[name].get("text", ())) for name in _TEXT_AREAS if name in values}
        # Controls that were hidden again by choosing `pass` keep their values.
        faults = {name: values.get(name, {}).get("choices", []) for name in ("critical", "codes")}
        yield {
            **row,
            **({"critical": bool(faults["critical"]), "codes": faults["codes"]} if label == "fail" else {}),
            "label": label,
            "annotator": emails.get(
                annotation["completed_by"], f"label-studio user {annotation['completed_by']}"
            ),
            "sample_id": task["data"]["sample_id"],
            "guideline_version": task["data"].get("guideline_version"),
            "updated_at": annotation.get("updated_at"),
        }
