"""A release as it stands today, and the revision by which a form that shows an older state is told."""

from collections.abc import Iterator, Mapping, Sequence

from casemill.lib.errors import Conflict
from casemill.lib.ids import content_hash
from casemill.platform.db.store import Store
from casemill.platform.web.auth import Caller
from casemill.release.rollout import citing
from casemill.release.rollout.lifecycle import now_in_production
from casemill.release.rollout.tables import Release, all_releases
from casemill.traffic.redaction.public import typed_reason
from casemill_contracts.api.rollout import CitedEvidence, ShownRelease


def revision(releases: Mapping[str, Release], release: Release, objections: Sequence[str]) -> str:
    """Two parts: where it and the release that it would replace stand, and what an override would set aside."""
    serving = now_in_production(releases, release.app)
    traffic = release.model, release.prompt_version
    parts = [release.name, release.last.number, serving and serving.name, *traffic], list(objections)
    return "-".join(content_hash(part)[:10] for part in parts)


def require_current(
    store: Store, releases: Mapping[str, Release], release: Release, seen: str | None, *, overriding: bool
) -> None:
    if seen is None:
        return
    now = revision(releases, release, citing.objections_to(store, release) if overriding else [])
    parts = 2 if overriding else 1  # a plain move meets the objections anyway, and none can stop a rollback
    if seen.split("-")[:parts] != now.split("-")[:parts]:
        raise Conflict(
            f"This release has changed since you opened it, so nothing was recorded. Read {release.name} again."
        )


def shown(caller: Caller, releases: Mapping[str, Release], release: Release) -> ShownRelease:
    store = caller.context.store
    objections = citing.objections_to(store, release)
    return _summary(
        caller,
        release,
        objections,
        revision(releases, release, objections),
        citing.evidence_for(store, release),
    )


def listed(caller: Caller) -> Iterator[ShownRelease]:
    """Only those that serve traffic are examined, since CI may leave a staged release for every build."""
    releases = all_releases(caller.context.store)
    for release in releases.values():
        serving = release.last.state in ("canary", "production")
        yield shown(caller, releases, release) if serving else _summary(caller, release)


def _summary(
    caller: Caller,
    release: Release,
    objections: list[str] | None = None,
    seen: str | None = None,
    evidence: CitedEvidence | None = None,
) -> ShownRelease:
    last = release.last
    moves = (each.model_copy(update={"reason": typed_reason(caller, each.reason)}) for each in release.moves)
    return ShownRelease(
        **dict(release, moves=tuple(moves)),
        state=last.state,
        report_hash=last.report_hash,
        by=last.by,
        override_until=last.override_until,
        at=last.at,
        override_expired=release.override_expired(caller.context.now()),
        objections=objections,
        evidence=evidence,
        revision=seen,
    )
