"""Inspect AI's logs: `.eval` archives, and `.json`. An epoch is an attempt."""

import re
import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from casemill.lib.bodies.shapes import as_dict
from casemill.lib.files.json_text import parse_json
from casemill.lib.harnesses.found import Found

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

MOST_BYTES = 128 * 2**20

_SUMMARY = {"id", "epoch", "metadata", "scores", "error", "invalidation", "working_time"}
_PIECE_BYTES = 4096
"""`zipfile` unpacks all that it reads at once, whatever size the archive claims."""


def is_log(row: Mapping[str, Any]) -> bool:
    return {"task", "model"} <= as_dict(row.get("eval")).keys()


def unpacked(path: Path) -> dict[str, Any]:
    """An archive as its `.json` log would be. The samples' summaries have all that is needed."""

    def member(name: str) -> Any:
        if archive.getinfo(name).file_size > MOST_BYTES:
            raise ValueError(f"its {name} is larger than {MOST_BYTES >> 20} MiB")
        with archive.open(name) as file:
            return parse_json(b"".join(iter(partial(file.read, _PIECE_BYTES), b"")))

    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
            if "header.json" not in names and "_journal/start.json" in names:
                raise ValueError("its evaluation has not ended")
            if "header.json" not in names or not is_log(header := as_dict(member("header.json"))):
                raise ValueError("it is a workbook or an archive, and not an Inspect AI log; save it as CSV")
            if "summaries.json" in names:
                return header | {"samples": member("summaries.json")}
            whole = (as_dict(member(name)) for name in names if re.fullmatch(r"samples/.+\.json", name))
            return header | {
                "samples": [{key: each[key] for key in _SUMMARY & each.keys()} for each in whole]
            }
    except (zipfile.BadZipFile, zlib.error, ZstdError, EOFError, RuntimeError):
        raise ValueError("the archive is cut short, damaged or encrypted") from None


def read(logs: Iterable[Mapping[str, Any]]) -> Iterator[Found]:
    for log in logs:
        if not is_log(log):
            raise ValueError("not all of its rows are logs of Inspect AI")
        spec, samples = log["eval"], log.get("samples")
        if not (isinstance(samples, list) and samples):
            raise ValueError("the log has no samples; evaluate again without --no-log-samples")
        seen = set()
        for number, sample in enumerate(map(as_dict, samples), 1):
            if sample.get("id") is None:
                raise ValueError(f"its sample {number} has no id")
            seen.add((str(sample["id"]), str(sample.get("epoch", 1))))
            yield _found(f"sample {number}", spec, sample, _status(sample))
        for sample_id, epoch in _planned(log):
            if (str(sample_id), str(epoch)) not in seen:
                yield _found("a sample that never ran", spec, {"id": sample_id, "epoch": epoch}, "skipped")


def _planned(log: Mapping[str, Any]) -> Iterator[tuple[Any, int]]:
    """A log that ended early lacks samples, and those must count as missing."""
    ids = as_dict(log["eval"].get("dataset")).get("sample_ids")
    epochs = as_dict(log["eval"].get("config")).get("epochs")
    if log.get("status", "success") == "success":
        return
    if not isinstance(ids, list):
        raise ValueError("its evaluation did not succeed, and the log does not say which samples it lacks")
    for sample_id in ids:
        yield from ((sample_id, n + 1) for n in range(epochs if isinstance(epochs, int) else 1))


def _status(sample: Mapping[str, Any]) -> str | None:
    if sample.get("error"):
        return "infra_failed"
    if sample.get("invalidation"):
        return "invalid"
    return None if sample.get("scores") else "evaluator_failed"


def _found(place: str, spec: Mapping[str, Any], sample: Mapping[str, Any], status: str | None) -> Found:
    scores: dict[str, Any] = {}
    for scorer, score in as_dict(sample.get("scores")).items():
        value = as_dict(score).get("value")
        scores |= (
            {f"{scorer}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {scorer: value}
        )
    seconds = sample.get("working_time")
    fields = {
        "case_id": f"{spec['task']}/{sample['id']}",
        "config": spec["model"],
        "attempt": sample.get("epoch", 1),
        "status": status,
        "latency_ms": seconds * 1000 if isinstance(seconds, int | float) else None,
    }
    return Found(place, fields, {"task": spec["task"], "eval": spec, **sample}, scores)
