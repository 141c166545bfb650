"""A report as Markdown, for a pull request, and as JUnit XML, for a CI system's test view."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

from casemill.platform.web.naming import named
from casemill.release.gate import report_tables
from casemill.release.gate.case_tests import CaseTest
from casemill.release.gate.view import ShownReport
from casemill_contracts.report import Rule

_ACTIVE_IN_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~#!$]|(?<!\w)_|_(?!\w)|:(?=//)|(?<=www)\.")
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def _plain(text: str) -> str:
    """Names come from users' files, and must not become markup, links or mentions."""
    return _ACTIVE_IN_MARKDOWN.sub(r"\\\g<0>", " ".join(text.split())).replace("@", "@\u200b")


def _table(heading: str, rows: report_tables.Table) -> list[str]:
    if len(rows) < 2:
        return []
    lines = [f"| {' | '.join(map(_plain, row))} |" for row in rows]
    return [f"### {_plain(heading)}", "\n".join([lines[0], "| --- " * len(rows[0]) + "|", *lines[1:]])]


def markdown(view: ShownReport) -> str:
    report = view.report
    rules = [["Rule", "Result", "Evidence"], *([each.name, each.state, each.detail] for each in report.rules)]
    blocks = [
        f"## {view.headline}: {_plain(view.title)}",
        *(f"> **{'Not sound' if m.unsound else 'Note'}:** {_plain(m.detail)}" for m in view.standing.marks),
        report_tables.paired_line(report),
        *_table("Rules", rules),
        f"### Evidence: {report.evidence_level}",
        "\n".join(f"- {_plain(named(caveat.detail))}" for caveat in report.caveats),
        *(block for heading, rows in report_tables.sections(report) for block in _table(heading, rows)),
        f"Report `{view.row.report_hash}`, policy `{report.policy_hash[:16]}`.",
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def junit(view: ShownReport, cases: Sequence[CaseTest]) -> str:
    """One suite of the rules, which is green exactly for a PASS that is still sound, and one of the cases."""
    report, rules = view.report, list(view.report.rules)
    if unsound := [mark.detail for mark in view.standing.marks if mark.unsound]:
        rules.append(Rule(name="Still sound", state="incomplete", detail=" ".join(unsound)))
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=f"{view.headline}: {view.title}")
    properties = ElementTree.SubElement(suite, "properties")
    facts = {
        "verdict": report.verdict,
        "report_hash": view.row.report_hash,
        "evidence": report.evidence_level,
    }
    for name, value in facts.items():
        ElementTree.SubElement(properties, "property", name=name, value=value)
    for rule in rules:
        test = ElementTree.SubElement(suite, "testcase", classname="casemill.gate", name=rule.name)
        if rule.state != "pass":
            kind = "failure" if rule.state == "fail" else "error"
            ElementTree.SubElement(test, kind, type=rule.state, message=rule.detail)
        ElementTree.SubElement(test, "system-out").text = rule.detail
    notes = [mark.detail for mark in view.standing.marks] + [caveat.detail for caveat in report.caveats]
    ElementTree.SubElement(suite, "system-out").text = "\n".join(notes)
    of_cases = ElementTree.SubElement(root, "testsuite", name=f"Cases: {view.title}")
    for case in cases:
        test = ElementTree.SubElement(of_cases, "testcase", classname="casemill.cases", name=case.case_id)
        if case.problem:
            problem = ElementTree.SubElement(test, case.problem, type=case.status, message=case.lines[0])
            problem.text = "\n".join(case.lines)
    for element in root, suite, of_cases:
        for attribute, tag in _COUNTED.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{_NOT_IN_XML.sub("", text)}\n'
