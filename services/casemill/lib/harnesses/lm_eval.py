"""lm-evaluation-harness's `--log_samples`: a file for each task, with a row for each document and filter."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from casemill.lib.harnesses.found import Found

_FILE = re.compile(r"samples_(.+)_\d{4}-\d\d-\d\dT.*")
_NOT_METRICS = {
    *("doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter"),
    *("doc_hash", "prompt_hash", "target_hash"),
}


def is_sample(row: Mapping[str, Any]) -> bool:
    return "doc_id" in row and bool(row.keys() & {"resps", "filtered_resps"})


def is_totals(row: Mapping[str, Any]) -> bool:
    return {"results", "configs", "versions"} <= row.keys()


def read(rows: Iterable[Mapping[str, Any]], file_name: str) -> Iterator[Found]:
    task = named[1] if (named := _FILE.fullmatch(file_name)) else ""
    documents: dict[str, tuple[dict[str, Any], dict[tuple[str, str], Any]]] = {}
    for row in rows:
        if not is_sample(row):
            raise ValueError("not all of its rows are samples of lm-evaluation-harness")
        # Only the file's name has the task. With the hash, different documents of one number are never paired.
        case_id = (
            f"{row['doc_id']} #{str(row['doc_hash'])[:10]}" if row.get("doc_hash") else str(row["doc_id"])
        )
        columns = {key: value for key, value in row.items() if key not in ("arguments", "resps")}
        _, scores = documents.setdefault(case_id, ({"task": task, **columns}, {}))
        # Older versions do not list their metrics.
        listed = row.get("metrics")
        for metric in map(str, listed) if isinstance(listed, list) else sorted(row.keys() - _NOT_METRICS):
            if (key := (metric, str(row.get("filter", "none")))) in scores:
                raise ValueError("it has a document twice for one filter; give each run a file of its own")
            scores[key] = row.get(metric)
    filtered = len({each for _, scores in documents.values() for _, each in scores}) > 1
    for number, (case_id, (columns, scores)) in enumerate(documents.items(), 1):
        by_name = {",".join(key) if filtered else key[0]: value for key, value in scores.items()}
        yield Found(f"document {number}", {"case_id": f"{task}/{case_id}".lstrip("/")}, columns, by_name)
