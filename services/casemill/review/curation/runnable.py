"""Who may put code into a case, and what it may hold."""

import symtable
from collections.abc import Iterable

from casemill.lib.errors import BadInput
from casemill.platform.db.store import Store
from casemill.platform.web.auth import Caller
from casemill.privacy import spans
from casemill.review.curation.tables.cases import CaseRow
from casemill_contracts.checks import Check, PythonCheck
from casemill_contracts.patterns import compiled

# Redaction takes many a variable for a name, and would refuse most programs.
_PASSED_OVER = (spans.PERSON, spans.USERNAME)


def require_runnable(caller: Caller, checks: Iterable[Check], allowed: set[str]) -> None:
    """Raises BadInput for a pattern or a function that could never run, or that this caller may not add.

    `allowed` collects the hashes of the code that has passed, since the cases of a file repeat it.
    """
    for check in checks:
        if check.type == "regex":
            try:
                compiled(check.pattern)
            except ValueError as error:
                raise BadInput(str(error)) from None
        elif check.type == "python":
            if check.sha256 not in allowed and not _is_stored(caller.context.store, check):
                _require_new_code(caller, check)
            allowed.add(check.sha256)
            _require_function(check)


def _is_stored(store: Store, check: PythonCheck) -> bool:
    """Whether some case has this code. Its hash alone could stand in any other check."""
    found = store.where(
        CaseRow, "position(expectation, {hash:String}) ORDER BY created_at LIMIT 5", hash=check.sha256
    )
    return any(
        each.type == "python" and each.source == check.source
        for case in found
        for each in case.expectation.checks
    )


def _require_new_code(caller: Caller, check: PythonCheck) -> None:
    if not caller.may():
        raise BadInput("only an admin may add or change the code of a python check")
    # Code is stored as it is, since a placeholder would change what it does.
    for span in caller.context.redactor.find(check.source):
        if span.type not in _PASSED_OVER:
            line = check.source.count("\n", 0, span.start) + 1
            raise BadInput(
                f"line {line} of a python check holds personal data or a secret ({span.type}), and code is not "
                "redacted; take it out. Outputs have placeholders for such values"
            )


def _require_function(check: PythonCheck) -> None:
    try:
        defined = symtable.symtable(check.source, "check", "exec").get_symbols()
    except SyntaxError as error:
        raise BadInput(f"a python check's file has a syntax error at line {error.lineno}") from None
    except (ValueError, RecursionError, MemoryError):
        raise BadInput("a python check's file is nested too deeply, or is not text") from None
    if not any(each.get_name() == check.function and each.is_local() for each in defined):
        raise BadInput("a python check's file defines no function of that name")
