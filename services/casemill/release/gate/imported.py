"""Results from another harness, gathered into cases. Rows that contradict each other are refused."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from casemill.lib.errors import BadInput
from casemill.lib.formatting.counts import counted, some_of
from casemill.release.gate.evidence import Attempt, Case
from casemill_contracts.report import Caveat
from casemill_contracts.results import ResultRecord

UNCHECKED = Caveat(
    kind="cleanliness",
    level="moderate",
    detail="Another tool made these results. Its grading was not checked, nor whether its cases are in training data.",
)


def left_out(records: Sequence[ResultRecord], cases: Sequence[Case]) -> Iterator[Caveat]:
    if others := len({record.case_id for record in records}) - len(cases):
        detail = (
            f"Left out: {counted(others, 'case')} of the file with no row for either of these configurations."
        )
        yield Caveat(kind="coverage", level="moderate", detail=detail)


def gather(
    records: Sequence[ResultRecord], baseline: str | None, candidate: str, as_failed: Sequence[str] = ()
) -> list[Case]:
    if baseline == candidate:
        raise BadInput(
            "The baseline and the candidate are the same. To judge one alone, leave out the baseline."
        )
    records = _spelt_alike(records, list(filter(None, (baseline, candidate))))
    configs = {record.config for record in records}
    for role, name in ("baseline", baseline), ("candidate", candidate):
        if name is not None and name not in configs:
            raise BadInput(
                f"No result has the {role} {name!r} as its config, only {some_of(sorted(configs))}."
            )
    by_case = defaultdict(list)
    for record in records:
        by_case[record.case_id].append(record)
    # Without a baseline, only the other configurations can show which cases the candidate lacks.
    return [
        _case(case_id, rows, baseline, candidate, as_failed)
        for case_id, rows in sorted(by_case.items())
        if baseline is None or any(row.config in (baseline, candidate) for row in rows)
    ]


def _spelt_alike(records: Sequence[ResultRecord], sides: Sequence[str]) -> list[ResultRecord]:
    """`Refunds` beside `refunds` is one slice, and `New` beside `new` one configuration."""

    @cache
    def fold(name: str) -> str:
        return unicodedata.normalize("NFKC", name).casefold().rstrip(".")

    counts = Counter(name for record in records for name in record.slices)
    commonest = {fold(name): name for name in sorted(counts, key=lambda name: (counts[name], name))}
    named = {fold(side): side for side in sides}
    respelt = []
    for record in records:
        config = record.config if record.config in sides else named.get(fold(record.config), record.config)
        slices = tuple(commonest[fold(name)] for name in record.slices)
        same = (config, slices) == (record.config, record.slices)
        respelt.append(record if same else record.model_copy(update={"config": config, "slices": slices}))
    return respelt


def _case(
    case_id: str, rows: Sequence[ResultRecord], baseline: str | None, candidate: str, as_failed: Sequence[str]
) -> Case:
    def agreed(field: str) -> Any:
        values = {getattr(row, field) for row in rows} - {None}
        if len(values) > 1:
            raise BadInput(f"The rows of case {case_id!r} differ in {field}. Give them all the same one.")
        return next(iter(values), None)

    marks_case = all(row.critical for row in rows)
    return Case(
        case_id,
        baseline=_attempts([row for row in rows if row.config == baseline], marks_case, ()),
        candidate=_attempts([row for row in rows if row.config == candidate], marks_case, as_failed),
        group=agreed("group_id") or "",
        slices=tuple(sorted({name for row in rows for name in row.slices})),
        high_risk=any(row.high_risk for row in rows),
        critical=any(row.critical for row in rows),
        weight=agreed("weight"),
    )


def _attempts(
    rows: Sequence[ResultRecord], marks_case: bool, as_failed: Sequence[str]
) -> tuple[Attempt, ...]:
    attempts: dict[str, Attempt] = {}
    for row in rows:
        # Where every row of a case is critical, the flag is about the case, and passing it is no failure.
        failure = row.state in ("failed", "model_failed", *as_failed) or (
            row.state == "passed" and not marks_case
        )
        attempt = Attempt(row.state, row.critical and failure, row.latency_ms, row.cost, row.handoff)
        if attempts.setdefault(row.attempt, attempt) != attempt:
            raise BadInput(
                f"Case {row.case_id!r} has duplicate rows for {row.config!r} that disagree. "
                "Remove the wrong one or, if they are repeats, number them in the column `attempt`."
            )
    return tuple(attempt for _, attempt in sorted(attempts.items()))
