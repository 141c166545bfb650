"""The one writer of the release log."""

import threading
from collections.abc import Mapping
from datetime import timedelta

from casemill.lib.errors import BadInput, Conflict, NotFound
from casemill.platform.stage import Context, Link, Outcome, Ref
from casemill.platform.web.auth import Caller
from casemill.release.gate.public import report_id
from casemill.release.rollout import advice, citing, lifecycle, showing
from casemill.release.rollout.lifecycle import Decision
from casemill.release.rollout.tables import MoveRow, Release, ReleaseRow, all_releases
from casemill_contracts.api.rollout import ReleaseState


def find(releases: Mapping[str, Release], name: str) -> Release:
    if name not in releases:
        raise NotFound("No release has that name. `casemill release list` shows them.")
    return releases[name]


class ReleaseLog:
    def __init__(self, context: Context) -> None:
        self._context, self._store = context, context.store
        self._lock = threading.Lock()

    def add(
        self, caller: Caller, name: str, report: str, reason: str, app: str, model: str, prompt_version: str
    ) -> None:
        cited = citing.cite(self._store, report)
        tested = citing.engine(self._store, cited, "candidate")
        row = ReleaseRow(
            name=name,
            configuration=citing.configuration(self._store, cited),
            app=app,
            model=model or (tested.model if tested and not prompt_version else ""),
            prompt_version=prompt_version,
        )
        with self._lock:
            decision = self._decision(caller, reason, cited.report_hash)
            if taken := all_releases(self._store).get(name):
                same = taken.model_dump(exclude={"moves"}) == row.model_dump()
                if same and lifecycle.repeats(taken, "candidate", decision, (), None):
                    return  # a retry, or a form that was sent twice
                raise Conflict(f"There is a release named {name} already. Choose another name.")
            self._record(caller, [MoveRow(name=name, number=1, state="candidate", **vars(decision))], row)

    def move(
        self,
        caller: Caller,
        name: str,
        state: ReleaseState,
        report: str | None,
        reason: str,
        override: timedelta | None,
        revision: str | None,
    ) -> None:
        with self._lock:
            releases = all_releases(self._store)
            release = find(releases, name)
            cited = citing.cite(self._store, report or release.last.report_hash)
            if report and citing.configuration(self._store, cited) != release.configuration:
                raise BadInput(
                    f"That report tested another configuration than {name}. Give a report on this one."
                )
            decision = self._decision(caller, reason, cited.report_hash)
            objections = citing.objections(self._store, cited)
            if state == "production":
                objections += advice.objections_to_promotion(self._context, releases, release)
            # A controller that retries a call must not log the move twice.
            if lifecycle.repeats(release, state, decision, objections, override):
                return
            showing.require_current(self._store, releases, release, revision, overriding=bool(override))
            self._record(caller, lifecycle.move(releases, release, state, decision, objections, override))

    def name_traffic(
        self, caller: Caller, name: str, traffic: Mapping[str, str], revision: str | None = None
    ) -> None:
        with self._lock:
            releases = all_releases(self._store)
            release = find(releases, name)
            before = release.model_dump(exclude={"moves"})
            row = ReleaseRow(**before | dict(traffic))
            if row.model_dump() != before:
                showing.require_current(self._store, releases, release, revision, overriding=False)
            caller.audit("release.traffic", [name])
            self._context.pipeline.commit("releases", Outcome(rows=[row]))

    def rollback(self, caller: Caller, name: str, reason: str, revision: str | None) -> None:
        with self._lock:
            releases = all_releases(self._store)
            release = find(releases, name)
            showing.require_current(self._store, releases, release, revision, overriding=False)
            decision = self._decision(caller, reason, release.last.report_hash)
            self._record(caller, lifecycle.rollback(releases, release, decision))

    def _decision(self, caller: Caller, reason: str, report_hash: str) -> Decision:
        return Decision(caller.name, self._context.redactor.text(reason), report_hash, self._context.now())

    def _record(self, caller: Caller, moves: list[MoveRow], *first: ReleaseRow) -> None:
        """The moves go in one insert, so that production never has two releases, or none between two."""
        caller.audit(f"release.{moves[0].kind}", [f"{move.name} ({move.state})" for move in moves])
        links = [
            Link(Ref("release", move.name), Ref("report", report_id(move.report_hash)), note=move.state)
            for move in moves
            if move.state != "retired"
        ]
        self._context.pipeline.commit("releases", Outcome(rows=[*first, *moves], links=links))
