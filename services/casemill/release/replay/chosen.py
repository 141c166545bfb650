"""The cases that a run is about to be made of."""

from dataclasses import dataclass, field

from casemill.lib.errors import TooLarge
from casemill.platform.stage import Ref
from casemill.release.replay.tables.manifest import RunCase
from casemill.review.curation.public import CaseSet
from casemill_contracts.api.replay import CaseSource


@dataclass
class ChosenCases:
    """Cases that belong to no run yet."""

    source: CaseSource
    cases: list[RunCase] = field(default_factory=list)
    case_set: CaseSet | None = None

    def origin(self, case: RunCase) -> Ref:
        if self.source.kind == "case":
            return Ref("case", case.case_id)
        return Ref("snapshot", self.source.snapshot_id) if self.case_set else Ref("sample", case.sample_id)


def too_many(most: int) -> TooLarge:
    return TooLarge(f"The set has more than {most:,} cases. Give --limit, or raise replay.max_cases.")


def slice_names(values: dict[str, str]) -> tuple[str, ...]:
    return tuple(f"{key}={value}" for key, value in sorted(values.items()) if value)
