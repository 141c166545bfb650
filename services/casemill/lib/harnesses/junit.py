"""JUnit XML, as pytest, jest-junit and Maven's surefire write it. Only names and outcomes are kept."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Any
from xml.parsers import expat

from casemill.lib.harnesses.found import Found
from casemill_contracts.results import MOST_RESULTS

MOST_DEPTH = 32

_MARKS = {"failure": "failed", "error": "infra_failed", "skipped": "skipped"}
_FLAKES = {"flakyFailure": "failed", "flakyError": "infra_failed"}
"""The attempts that surefire made before the one that passed."""
_WORST_FIRST = ("failed", "infra_failed", "skipped", "passed")
_NOT_RUN = {"notrun", "disabled", "skipped", "ignored", "suppressed"}
_PROPERTIES = (
    "case_id",
    "config",
    "attempt",
    "critical",
    "high_risk",
    "group_id",
    "slices",
    "cost",
    "handoff",
    "weight",
)


@dataclass
class _Test:
    line: int
    attributes: dict[str, str]
    statuses: set[str] = field(default_factory=lambda: {"passed"})
    flakes: list[str] = field(default_factory=list)
    properties: dict[str, str] = field(default_factory=dict)


@dataclass
class _Suite(_Test):
    tests: list[_Test] = field(default_factory=list)
    has_suites: bool = False


class _Parser:
    def __init__(self) -> None:
        self.suites: list[_Suite] = []
        self._open: list[_Test | None] = []
        self._elements = 0
        self.expat = expat.ParserCreate(namespace_separator=" ")
        self.expat.StartElementHandler, self.expat.EndElementHandler = self._start, self._end
        self.expat.EntityDeclHandler = self._refuse_entity

    def _refuse_entity(self, *_: Any) -> None:
        raise ValueError("it declares XML entities, which no JUnit file needs")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        name, line = name.rpartition(" ")[2], self.expat.CurrentLineNumber
        owner = next(filter(None, reversed(self._open)), None)
        if len(self._open) == MOST_DEPTH:
            raise ValueError(f"it is nested more than {MOST_DEPTH} levels deep")
        self._elements += name in ("testsuite", "testsuites", "testcase", "property", *_FLAKES)
        if self._elements > 10 * MOST_RESULTS:
            raise ValueError(f"it has more than {10 * MOST_RESULTS:,} suites, tests and properties")
        opened: _Test | None = None
        if name in ("testsuites", "testsuite"):
            self.suites.append(
                opened := _Suite(line, attributes, properties=dict(owner.properties if owner else {}))
            )
            if isinstance(owner, _Suite):
                owner.has_suites = True
        elif owner is None:
            raise ValueError("it is XML, but not a JUnit report, which begins with testsuites or testsuite")
        elif name == "testcase" and isinstance(owner, _Suite):
            owner.tests.append(opened := _Test(line, attributes))
            if _NOT_RUN & {attributes.get(key, "").lower() for key in ("status", "result")}:
                opened.statuses.add("skipped")
        elif name == "property":
            owner.properties[attributes.get("name", "")] = attributes.get("value", "")
        elif name in _MARKS:
            owner.statuses.add(_MARKS[name])
        elif name in _FLAKES:
            owner.flakes.append(_FLAKES[name])
        self._open.append(opened)

    def _end(self, name: str) -> None:
        self._open.pop()


def read(file: IO[bytes]) -> Iterator[Found]:
    """A test may be listed twice, as by pytest when its teardown fails too. Merge those by `worst`."""
    parser = _Parser()
    try:
        parser.expat.ParseFile(file)
    except expat.ExpatError as error:
        raise ValueError(f"line {error.lineno} is not valid XML ({expat.ErrorString(error.code)})") from None
    except LookupError:
        raise ValueError("its encoding is unknown; save it as UTF-8") from None
    for suite in parser.suites:
        if parser.suites[0].has_suites:  # surefire has one suite in a file, and miscounts after reruns
            _skip_todos(suite)
        for test in (*suite.tests, *_unlisted_faults(suite)):
            yield from _attempts(suite, test)


def worst(*statuses: str) -> str:
    return min(statuses, key=_WORST_FIRST.index)


def _count(suite: _Suite, what: str) -> int | None:
    given = suite.attributes.get(what, "")
    return int(given) if given.isdecimal() and len(given) < 12 else None


def _skip_todos(suite: _Suite) -> None:
    """jest-junit lists a `test.todo` as a pass that took no time, and only leaves it out of the count."""
    if (counted := _count(suite, "tests")) is not None and counted < len(suite.tests):
        for test in suite.tests:
            if test.attributes.get("time") == "0":
                test.statuses.add("skipped")


def _unlisted_faults(suite: _Suite) -> Iterator[_Test]:
    """A suite that broke before or after its tests."""
    listed = suite.has_suites or any(
        test.statuses & {"failed", "infra_failed"} or test.flakes for test in suite.tests
    )
    counted = _count(suite, "errors") or _count(suite, "failures")
    if suite.statuses & {"failed", "infra_failed"} or (counted and not listed):
        yield _Test(suite.line, {"name": suite.attributes.get("name") or "the suite"}, {"infra_failed"})


def _attempts(suite: _Suite, test: _Test) -> Iterator[Found]:
    group, name = (test.attributes.get(key, "").strip() for key in ("classname", "name"))
    group = group or suite.attributes.get("name", "")
    properties = suite.properties | test.properties
    fields: dict[str, Any] = {"case_id": f"{group}::{name}" if name and group not in ("", name) else name}
    with suppress(KeyError, ValueError):
        fields["latency_ms"] = float(test.attributes["time"].replace(",", "")) * 1000
    fields |= {key: properties[key] for key in _PROPERTIES if key in properties}
    columns = test.attributes | {"suite": suite.attributes.get("name"), "properties": properties}
    for number, status in enumerate([*test.flakes, worst(*test.statuses)], 1):
        attempt = {"attempt": number} if test.flakes else {}
        yield Found(f"line {test.line}", fields | attempt | {"status": status}, columns)
