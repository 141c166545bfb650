"""Reading `gate --results`: which results belong to which side."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from casemill.lib.bodies.columns import parse_map
from casemill.lib.errors import BadInput
from casemill.lib.harnesses.files import files_in
from casemill.lib.harnesses.found import check_size
from casemill.lib.harnesses.records import UNNAMED, Records, choices
from casemill_contracts.results import ResultRecord

_NAME_THEM = "Say whose each file is, as in --results old=FILE --results new=FILE."


class Results(NamedTuple):
    records: list[ResultRecord]
    candidate: str


def read_results(
    sources: Sequence[str],
    baseline: str | None = None,
    candidate: str | None = None,
    pairs: Sequence[str] = (),
    pass_at: float | None = None,
) -> Results:
    """A source is a file or a folder, perhaps after `NAME=`."""
    reader = Records(parse_map(pairs, tuple(ResultRecord.model_fields), {"slices": "NAME"}), pass_at)
    files: list[tuple[str, Path, Path, list[ResultRecord]]] = []
    for source in sources:
        name, _, path = (
            ("", "", source) if "=" not in source or Path(source).exists() else source.partition("=")
        )
        for file in files_in(Path(path)):
            files.append((name.strip(), Path(path), file, reader.read(file)))
            check_size(sum(len(each[3]) for each in files), "--results")
    reader.check_map()

    sides = [side for side in (baseline, candidate) if side]
    said = {record.config for *_, records in files for record in records} | {name for name, *_ in files}
    found, origins = [], dict[tuple[str, str, str], Path]()
    for name, given, file, records in files:
        configs = sorted({record.config for record in records})
        if name and len(configs) > 1:
            raise BadInput(f"{file} holds several configurations, so it takes no name: {choices(configs)}.")
        # A file that says whose it is takes another name only to tell it from a second file.
        if (
            not name
            and len(configs) == 1
            and (configs == [UNNAMED] or len(files) > 1)
            and configs[0] not in sides
        ):
            name = _called(given, file, [side for side in sides if side not in said])
        if not name and configs == [UNNAMED]:
            name = candidate if candidate and not baseline and len(sources) == 1 else given.resolve().stem
        for record in records:
            record = record.model_copy(update={"config": name}) if name else record
            if (other := origins.setdefault((record.config, record.case_id, record.attempt), file)) != file:
                raise BadInput(
                    f"{other} and {file} both hold the same cases for {record.config}. {_NAME_THEM}"
                )
            found.append(record)
    return Results(found, candidate or _only_one(sorted({record.config for record in found} - {baseline})))


def _called(given: Path, file: Path, sides: Sequence[str]) -> str:
    """The side that is named after this file, or after its folder."""
    names = {file.name, file.stem, file.parent.name, given.name}
    fitting = [side for side in sides if side in names or Path(side) in (given, file)]
    if len(fitting) > 1:
        raise BadInput(f"{file} could be either side. {_NAME_THEM}")
    return fitting[0] if fitting else ""


def _only_one(configs: Sequence[str]) -> str:
    if len(configs) != 1:
        raise BadInput(
            "Say which is the --candidate, and which the --baseline. "
            f"The results have: {choices(configs) or 'only the baseline'}."
        )
    return configs[0]
