"""Every route of the API as a method, in groups by subject."""

import secrets
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

import httpx2 as httpx

if TYPE_CHECKING:
    from casemill.calls.access import AccessCalls
    from casemill.calls.candidates import CandidateCalls
    from casemill.calls.cases import CaseCalls
    from casemill.calls.corpora import CorpusCalls
    from casemill.calls.drift import DriftCalls
    from casemill.calls.erasures import ErasureCalls
    from casemill.calls.ingest import IngestCalls
    from casemill.calls.judges import JudgeCalls
    from casemill.calls.labels import LabelCalls
    from casemill.calls.leaks import LeakCalls
    from casemill.calls.lineage import LineageCalls
    from casemill.calls.operations import OperationsCalls
    from casemill.calls.paging import PagingCalls
    from casemill.calls.quality import QualityCalls
    from casemill.calls.releases import ReleaseCalls
    from casemill.calls.replay import RunCalls, ShadowCalls
    from casemill.calls.reports import ReportCalls
    from casemill.calls.requests import RequestCalls
    from casemill.calls.samples import SampleCalls
    from casemill.calls.snapshots import SnapshotCalls
    from casemill.calls.tasks import LeaseCalls, TaskCalls
    from casemill.calls.team import TeamCalls
    from casemill.calls.topics import TopicCalls


class Api:
    """Its methods take and return the models of `casemill_contracts.api`.

    Each group is imported at its first use, so that a command loads only the models that it needs.
    """

    def __init__(self, http: httpx.Client) -> None:
        self._http = http

    def on_redaction(self, tell: Callable[[list[tuple[str, str]]], None]) -> None:
        """After each call whose text was stored without some values, `tell` gets their types and the values."""
        from casemill.calls.http import redacted_from

        def hook(response: httpx.Response) -> None:
            if lost := redacted_from(response):
                tell(lost)

        self._http.event_hooks["response"].append(hook)

    def settle(self) -> None:
        """Wait until everything sent so far has flowed through every step."""
        wait_id = secrets.token_hex(16)
        while not (state := self.operations.settle(wait_id)).settled:
            print(f"Still working: {', '.join(state.waiting_for)}…", file=sys.stderr)
        if state.dead_letters:
            print(
                f"{state.dead_letters} records could not be handled. See `casemill dead-letters list`.",
                file=sys.stderr,
            )

    @property
    def ingest(self) -> "IngestCalls":
        from casemill.calls.ingest import IngestCalls

        return IngestCalls(self._http)

    @property
    def requests(self) -> "RequestCalls":
        from casemill.calls.requests import RequestCalls

        return RequestCalls(self._http)

    @property
    def drift(self) -> "DriftCalls":
        from casemill.calls.drift import DriftCalls

        return DriftCalls(self._http)

    @property
    def paging(self) -> "PagingCalls":
        from casemill.calls.paging import PagingCalls

        return PagingCalls(self._http)

    @property
    def samples(self) -> "SampleCalls":
        from casemill.calls.samples import SampleCalls

        return SampleCalls(self._http)

    @property
    def quality(self) -> "QualityCalls":
        from casemill.calls.quality import QualityCalls

        return QualityCalls(self._http)

    @property
    def labels(self) -> "LabelCalls":
        from casemill.calls.labels import LabelCalls

        return LabelCalls(self._http)

    @property
    def tasks(self) -> "TaskCalls":
        from casemill.calls.tasks import TaskCalls

        return TaskCalls(self._http)

    @property
    def leases(self) -> "LeaseCalls":
        from casemill.calls.tasks import LeaseCalls

        return LeaseCalls(self._http)

    @property
    def team(self) -> "TeamCalls":
        from casemill.calls.team import TeamCalls

        return TeamCalls(self._http)

    @property
    def topics(self) -> "TopicCalls":
        from casemill.calls.topics import TopicCalls

        return TopicCalls(self._http)

    @property
    def cases(self) -> "CaseCalls":
        from casemill.calls.cases import CaseCalls

        return CaseCalls(self._http)

    @property
    def corpora(self) -> "CorpusCalls":
        from casemill.calls.corpora import CorpusCalls

        return CorpusCalls(self._http)

    @property
    def snapshots(self) -> "SnapshotCalls":
        from casemill.calls.snapshots import SnapshotCalls

        return SnapshotCalls(self._http)

    @property
    def judges(self) -> "JudgeCalls":
        from casemill.calls.judges import JudgeCalls

        return JudgeCalls(self._http)

    @property
    def runs(self) -> "RunCalls":
        from casemill.calls.replay import RunCalls

        return RunCalls(self._http)

    @property
    def shadows(self) -> "ShadowCalls":
        from casemill.calls.replay import ShadowCalls

        return ShadowCalls(self._http)

    @property
    def reports(self) -> "ReportCalls":
        from casemill.calls.reports import ReportCalls

        return ReportCalls(self._http)

    @property
    def candidates(self) -> "CandidateCalls":
        from casemill.calls.candidates import CandidateCalls

        return CandidateCalls(self._http)

    @property
    def releases(self) -> "ReleaseCalls":
        from casemill.calls.releases import ReleaseCalls

        return ReleaseCalls(self._http)

    @property
    def lineage(self) -> "LineageCalls":
        from casemill.calls.lineage import LineageCalls

        return LineageCalls(self._http)

    @property
    def access(self) -> "AccessCalls":
        from casemill.calls.access import AccessCalls

        return AccessCalls(self._http)

    @property
    def erasures(self) -> "ErasureCalls":
        from casemill.calls.erasures import ErasureCalls

        return ErasureCalls(self._http)

    @property
    def leaks(self) -> "LeakCalls":
        from casemill.calls.leaks import LeakCalls

        return LeakCalls(self._http)

    @property
    def operations(self) -> "OperationsCalls":
        from casemill.calls.operations import OperationsCalls

        return OperationsCalls(self._http)
