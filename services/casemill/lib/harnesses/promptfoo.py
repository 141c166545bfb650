"""promptfoo's `eval --output`, as JSON or JSON Lines."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from casemill.lib.bodies.shapes import as_dict
from casemill.lib.harnesses.found import Found
from casemill.lib.ids import content_hash

_ERROR = 2
"""Its `failureReason` for a provider that gave no output."""
_LONGEST_NAME = 80
_FROM_FILE = re.compile(r"([^\s:]+\.\w+): ")
_OF_THE_SESSION = ("sessionId", "sessionIds", "_conversation")


def results_in(row: Mapping[str, Any]) -> list[Any] | None:
    """Those of a whole export, or the one on a line. None if another tool wrote it."""
    if {"success", "provider"} <= row.keys() and row.keys() & {"testIdx", "testCase", "gradingResult"}:
        return [row]
    results = row.get("results")
    results = results.get("results") if isinstance(results, dict) else results
    return results if isinstance(results, list) and results and "success" in as_dict(results[0]) else None


def read(rows: Iterable[Mapping[str, Any]]) -> Iterator[Found]:
    results = []
    for row in rows:
        some = results_in(row)
        if some is None or not all(isinstance(as_dict(each).get("success"), bool) for each in some):
            raise ValueError("not all of its rows are promptfoo's results")
        results += some
    # Results are written as they finish, and `--repeat` gives each repeat a test number of its own.
    results.sort(key=lambda result: str(result.get("testIdx")).zfill(12))
    names, attempts = _names({_column(result) for result in results}), Counter[tuple[str, str]]()
    for number, result in enumerate(results, 1):
        case_id, config = key = _case_id(result), names[_column(result)]
        attempts[key] += 1
        cached = as_dict(result.get("response")).get("cached")
        fields = {
            "case_id": case_id,
            "config": config,
            "attempt": attempts[key],
            "passed": result["success"],
            "status": _status(result),
            "latency_ms": None if cached else result.get("latencyMs"),
            "cost": result.get("cost") or None,  # it writes 0 for a price that it does not know
        }
        yield Found(f"result {number}", fields, result)


def _status(result: Mapping[str, Any]) -> str | None:
    """A failed assertion fills `error` too."""
    grading = as_dict(result.get("gradingResult"))
    if result.get("failureReason") == _ERROR or (result.get("error") and not grading):
        return "infra_failed"
    if grading.get("reason") == "No assertions":
        return "invalid"
    parts = grading.get("componentResults")
    failed = (
        [as_dict(each) for each in parts if not as_dict(each).get("pass")] if isinstance(parts, list) else []
    )
    if (
        failed
        and not result["success"]
        and all(as_dict(each.get("metadata")).get("graderError") for each in failed)
    ):
        return "evaluator_failed"
    return None


def _case_id(result: Mapping[str, Any]) -> str:
    """By content, so that two files agree on it however their tests are ordered."""
    test = as_dict(result.get("testCase"))
    given = as_dict(test.get("vars") or result.get("vars"))
    variables = {k: v for k, v in given.items() if k not in _OF_THE_SESSION and not k.startswith("__")}
    description = test.get("description")
    content = [variables, test.get("assert"), description]
    digest = content_hash(content if any(content) else result.get("testIdx"))[:10]
    return f"{str(description or 'test')[:_LONGEST_NAME]} #{digest}"


def _column(result: Mapping[str, Any]) -> tuple[str, str, str]:
    """A provider with a prompt: its number, the provider's name, and the prompt's label."""
    provider = result.get("provider")
    name = provider.get("label") or provider.get("id") if isinstance(provider, dict) else provider
    return (
        str(result.get("promptIdx", "")),
        str(name or ""),
        str(as_dict(result.get("prompt")).get("label") or ""),
    )


def _names(columns: set[tuple[str, str, str]]) -> dict[tuple[str, str, str], str]:
    """The provider's name, the prompt's, or both: whatever tells the columns apart."""
    ordered = sorted(columns, key=lambda column: (column[0].zfill(12), column))
    prompts = {
        label: _prompt_name(label, n) for n, label in enumerate(dict.fromkeys(c[2] for c in ordered), 1)
    }
    providers = {provider for _, provider, _ in columns}
    alike = defaultdict(list)
    for column in ordered:
        _, provider, label = column
        if len(providers) == len(columns) or len(prompts) == 1:
            alike[provider].append(column)
        else:
            alike[prompts[label] if len(providers) == 1 else f"{provider}/{prompts[label]}"].append(column)
    return {
        column: name if len(same) == 1 else f"{name}-{n}"
        for name, same in alike.items()
        for n, column in enumerate(same, 1)
    }


def _prompt_name(label: str, number: int) -> str:
    """An unlabelled prompt has its own text for a label, and a report holds no prompt."""
    if file := _FROM_FILE.match(label):
        return file[1]
    is_text = not label or len(label) > _LONGEST_NAME // 2 or "{{" in label or "\n" in label
    return f"prompt-{number}" if is_text else label
