"""A replay run as the evidence that the gate judges."""

import json

from casemill.lib.graders.passages import retrievals_of
from casemill.lib.ids import content_hash
from casemill.release.gate import baselines
from casemill.release.gate.graders import Graders
from casemill.release.gate.replayed import ReplayedRun
from casemill.release.gate.run_caveats import run_caveats
from casemill.release.gate.run_rule import run_rule
from casemill.release.gate.verdict import Evidence
from casemill_contracts.api.replay import SIDES, SideName
from casemill_contracts.policy import Policy
from casemill_contracts.report import Configurations, Difference, SetPart, Source

_BY_HASH = ("system_prompt", "agent")
_LONGEST_SETTING = 200
_MOST_INDEX_VERSIONS = 20


def evidence_of(run: ReplayedRun, policy: Policy) -> Evidence:
    original, taken, not_taken = run.original.manifest, run.manifest.cases, run.not_taken.cases
    graders = Graders(run.manifest.judge, policy, list(run.results.values()))
    return Evidence(
        cases=[*(run.case(case, policy) for case in run.cases.values()), *run.erased_cases],
        configurations=_configurations(run),
        results_hash=run.results_hash,
        source=Source(
            run_id=run.row.run_id,
            execution=run.status.execution,
            run_state=run.status.state,
            regrade_of=run.manifest.regrade_of,
            snapshot_id=run.manifest.source.snapshot_id,
            manifest_hash=run.row.manifest_hash,
            frozen_policy_hash=original.policy_hash,
        ),
        selection=SetPart(taken=taken, of=taken + not_taken) if not_taken else None,
        blind=original.policy.blind or run.manifest.policy.blind,
        rules=[run_rule(run, policy), *graders.rules()],
        caveats=[
            *run_caveats(run),
            *graders.caveats(),
            *baselines.caveats(
                run.manifest, run.cases, run.results.values() if policy.margin is not None else ()
            ),
        ],
        failed_fast=run.status.failed_fast,
    )


def _configurations(run: ReplayedRun) -> Configurations:
    settings = run.manifest.differences() | {k: v for k, v in run.served.items() if v[0] != v[1]}
    old, new = (_index_versions(run, side) for side in SIDES)
    if old != new:
        settings["index version"] = ", ".join(old) or "unknown", ", ".join(new) or "unknown"
    return Configurations(
        index_versions=new,
        baseline=run.manifest.name("baseline"),
        candidate=run.manifest.name("candidate"),
        differences=tuple(
            Difference(setting=name, baseline=_setting(name, old), candidate=_setting(name, new))
            for name, (old, new) in sorted(settings.items())
        ),
    )


def _index_versions(run: ReplayedRun, side: SideName) -> tuple[str, ...]:
    versions = {
        each.index_version
        for result in run.results.values()
        if result.config == side and result.output
        for each in retrievals_of(result.output, run.cases[result.case_id].conversation)
    }
    return tuple(sorted(versions - {""})[:_MOST_INDEX_VERSIONS])


def _setting(name: str, value: object) -> str:
    """Prompts and other long values appear by their hash, since a report holds no text."""
    if value is None:
        return "as recorded"
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)
    by_hash = name.rpartition(".")[2] in _BY_HASH or len(text) > _LONGEST_SETTING
    return f"sha256:{content_hash(value)[:16]}" if by_hash else text
