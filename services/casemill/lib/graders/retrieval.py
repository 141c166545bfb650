"""The graders for retrieval-augmented answers, and the stage that a failure is put down to."""

from collections.abc import Sequence
from typing import Literal, get_args

from casemill.lib.graders.citations import cited
from casemill.lib.graders.passages import Sources, squeezed
from casemill.lib.text.words import fold
from casemill_contracts.chat import Passage
from casemill_contracts.checks import FAITHFUL, CitationsCheck, EvidenceCheck, Expectation, RubricCheck
from casemill_contracts.outputs import Grade, Output

Stage = Literal["retrieval", "ranking", "generation", "citation"]
STAGES: tuple[Stage, ...] = get_args(Stage)

RagCheck = EvidenceCheck | CitationsCheck
FAITHFULNESS = RubricCheck(text=FAITHFUL)
NO_RETRIEVAL = "no retrieval was recorded, or reported by the agent"


def describe(check: RagCheck, required: bool) -> str:
    if isinstance(check, CitationsCheck):
        return "cites passages that it was given" if required else "cites a passage"
    return "is given " + (", " if required else " or ").join([*check.ids, *(f"“{q}”" for q in check.quotes)])


def applies(expectation: Expectation) -> bool:
    """Whether a case tests retrieval-augmented generation."""
    return any(
        isinstance(check, RagCheck) or check == FAITHFULNESS
        for check in (*expectation.required, *expectation.forbidden)
    )


def undecided(grader: str, check: str) -> Grade:
    return Grade(grader=grader, check=check, passed=None, note=NO_RETRIEVAL)


def shown(sources: Sources | None) -> Sequence[Passage]:
    """What a judge reads in place of the recorded passages, if anything."""
    return (sources.given or [Passage(text="(Nothing was retrieved.)")]) if sources else ()


def graded(
    check: RagCheck,
    required: bool,
    output: Output,
    expectation: Expectation,
    sources: Sources | None,
) -> Grade:
    grader = "retrieval" if isinstance(check, EvidenceCheck) else "citation"
    asked = "never: " * (not required) + describe(check, required)
    if sources is None:
        return undecided(grader, asked)
    grade = Grade(grader=grader, check=asked, passed=None)
    if isinstance(check, EvidenceCheck):
        given = sources.given[: check.top_k]
        if required:
            return _evidence(grade, check, sources.retrieved, given)
        return grade.model_copy(update={"passed": not _recall(check, given)})
    citations = cited("\n".join(output.texts), sources.given)
    if required:
        return _citations(
            grade, citations, [each for each in expectation.required if each.type == "evidence"]
        )
    return grade.model_copy(update={"passed": not citations})


def _hits(check: EvidenceCheck, passage: Passage) -> set[int]:
    """Which pieces of the allowed evidence a passage is, or holds."""
    text = squeezed(passage.text) if check.quotes else ""
    matches = [fold(each) == fold(passage.id) for each in check.ids]
    matches += [squeezed(quote) in text for quote in check.quotes]
    return {number for number, match in enumerate(matches) if match}


def _recall(check: EvidenceCheck, passages: Sequence[Passage]) -> float:
    found = {hit for passage in passages for hit in _hits(check, passage)}
    return len(found) / (len(check.ids) + len(check.quotes))


def _evidence(
    grade: Grade, check: EvidenceCheck, retrieved: Sequence[Passage], given: Sequence[Passage]
) -> Grade:
    found, recall = _recall(check, retrieved), _recall(check, given)
    relevant = sum(bool(_hits(check, passage)) for passage in given)
    precision = relevant / len(given) if given else 0.0
    passed = recall > 0 and recall >= check.min_recall and precision >= check.min_precision
    note = (
        f"{found:.0%} of it was retrieved and {recall:.0%} given; "
        f"{relevant} of the {len(given)} passages given are evidence"
    )
    stage = "retrieval" if passed or not found or found < check.min_recall else "ranking"
    measures = {"recall": found, "given_recall": recall} | ({"precision": precision} if given else {})
    return grade.model_copy(update={"grader": stage, "passed": passed, "note": note, "measures": measures})


def _citations(grade: Grade, citations: Sequence[Passage | None], allowed: Sequence[EvidenceCheck]) -> Grade:
    if not citations:
        return grade.model_copy(update={"passed": False, "note": "it cites nothing"})
    known = [passage for passage in citations if passage]
    valid = sum(not allowed or any(_hits(check, passage) for check in allowed) for passage in known)
    faults = {
        "to no passage that it was given": len(citations) - len(known),
        "to a passage that is not evidence": len(known) - valid,
    }
    note = "; ".join(f"{count} of {len(citations)} point {where}" for where, count in faults.items() if count)
    measures = {"citation_validity": valid / len(citations)}
    return grade.model_copy(update={"passed": not note, "note": note, "measures": measures})


def stage_of(grades: Sequence[Grade]) -> Stage | None:
    """The first stage that went wrong. A wrong answer is generation's only if its evidence was at hand."""
    failed = [grade for grade in grades if grade.passed is False]
    for stage in STAGES[:2]:
        if any(grade.grader == stage for grade in failed):
            return stage
    if all(grade.grader == "citation" for grade in failed):
        return "citation"
    had_evidence = any(grade.passed and "recall" in grade.measures for grade in grades)
    return "generation" if had_evidence or any(grade.check == FAITHFUL for grade in failed) else None
