"""A report as text, and as files."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from casemill.lib.errors import BadInput
from casemill.lib.formatting.shares import percent

if TYPE_CHECKING:
    from casemill.calls.reports import ReportCalls
    from casemill_contracts.api.gate import IssuedReport
    from casemill_contracts.report import Measure

_FORMATS = (".html", ".json", ".md", ".xml")
_RULES_PRINTED = 20


def known_formats(paths: list[Path] | None) -> list[Path] | None:
    for path in paths or ():
        if path.suffix.lower() not in _FORMATS:
            raise BadInput(f"Cannot tell the format of {path}. End its name in one of {', '.join(_FORMATS)}.")
    return paths


def save_report(reports: "ReportCalls", report: "IssuedReport", paths: list[Path]) -> None:
    formats = {".html": reports.html, ".md": reports.markdown, ".xml": reports.junit}
    for path in paths:
        if (suffix := path.suffix.lower()) == ".json":
            content = f"{json.dumps(report.model_dump(mode='json'), ensure_ascii=False, indent=2)}\n".encode()
        else:
            content = formats[suffix](report.report_id)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        except OSError as error:
            raise BadInput(f"Cannot write {path}: {error.strerror}.") from error


def report_text(report: "IssuedReport") -> str:
    return "\n".join(_lines(report))


def _lines(report: "IssuedReport") -> Iterator[str]:
    sides = report.configurations
    names = filter(None, (sides.candidate, sides.baseline)) if sides else ["blind until sign-off"]
    yield f"{report.standing.headline(report.verdict)}: {' against '.join(names)}\n"
    # Of a long list, the rules that decided the verdict must not be the ones left out.
    rules = list(report.rules)
    if len(rules) > _RULES_PRINTED:
        rules = sorted(rules, key=lambda rule: rule.state == "pass")[:_RULES_PRINTED]
    widths = max(len(rule.state) for rule in rules), max(len(rule.name) for rule in rules)
    for rule in rules:
        yield f"  {rule.state:{widths[0]}}  {rule.name:{widths[1]}}  {rule.detail}"
    if len(rules) < len(report.rules):
        yield f"  and {len(report.rules) - len(rules):,} more rules, which --out and --json give"
    yield from _section_lines(report)
    yield f"\nEvidence: {report.evidence_level}"
    for caveat in report.caveats:
        yield f"  - {caveat.detail}"
    for mark in report.standing.marks:
        yield f"{'Not sound' if mark.unsound else 'Note'}: {mark.detail}"
    yield f"\nReport {report.report_id}, hash {report.report_hash}"


def _section_lines(report: "IssuedReport") -> Iterator[str]:
    def rates(measures: Iterable["Measure"]) -> Iterator[str]:
        for each in measures:
            name = each.name.replace("_", " ") + " (synthetic)" * each.synthetic
            old, new = (percent(side.rate) if side else "–" for side in (each.baseline, each.candidate))
            yield f"  {name:26}{old:>7} → {new}"

    if rag := report.rag:
        causes = ", ".join(f"{count:,} {cause}" for cause, count in rag.candidate_causes.items())
        yield f"\nRetrieval, on {rag.cases:,} cases. The candidate's failures: {causes or 'none'}."
        yield from rates(rag.measures)
    if pairs := report.behaviour:
        yield "\nBehaviour pairs, with synthetic cases"
        for change in pairs.changes:
            if change.candidate:
                yield f"  {change.name}: {change.candidate.passed} of {change.candidate.n} passed"
        yield from rates(pairs.refusals)
