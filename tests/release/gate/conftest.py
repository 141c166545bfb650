from datetime import timedelta

import pytest

from casemill.lib.ids import content_hash, derive_id
from casemill.platform.settings.settings import Settings
from casemill.release.replay.tables.manifest import RunCase, RunRow, hash_of_cases
from casemill.release.replay.tables.results import ResultRow
from casemill.release.replay.tables.status import RunStatus
from casemill_contracts.api.replay import SIDES, CaseSource, Manifest
from casemill_contracts.chat import Message
from casemill_contracts.checks import Expectation
from casemill_contracts.engine import Engine
from casemill_contracts.events.runs import RunFinished
from casemill_contracts.outputs import Grade, Output
from casemill_contracts.policy import Policy
from tests.support.harness import running
from tests.support.machines import empty
from tests.support.rows import chat
from tests.support.tools import program


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    replay = {"bubblewrap": str(program("bwrap", "bubblewrap"))}
    with running(Settings(data_dir=tmp_path_factory.mktemp("data"), replay=replay)) as harness:
        yield harness


@pytest.fixture
def casemill(installation):
    """Emptied after each test, which costs much less than starting the application again."""
    yield installation
    installation.clock.offset = timedelta()
    empty(installation)


@pytest.fixture
def finish_run(casemill):
    """Stores a run of 120 cases as replay would, and announces its end. The candidate fails the first."""

    def finish(
        run_id="run_1",
        *,
        state="completed",
        edit=None,
        grader="phrase",
        snapshot_id="",
        last_statuses=(),
        checks=(),
        truncated=False,
        **policy,
    ):
        now, policy = casemill.clock(), Policy(**policy)
        cases = [
            RunCase(
                run_id=run_id,
                case_id=f"case_{i:03}",
                sample_id=f"smp_{i}",
                request_id=f"r{i}",
                group_id=f"g{i}",
                slices=("language=zh" if i % 10 == 0 else "language=en",),
                weight=1 + i % 3,
                conversation=chat(f"Where is <b>parcel</b> {i}? 我的包裹在哪里？"),
                expectation=Expectation(**dict(checks)),
                created_at=now,
            )
            for i in range(120)
        ]
        manifest = Manifest(
            source=CaseSource(
                kind="snapshot" if snapshot_id else "samples", name="x", snapshot_id=snapshot_id
            ),
            cases=len(cases),
            cases_hash=hash_of_cases(cases),
            mode="step",
            baseline=Engine(base_url="http://127.0.0.1:1/v1", model="model-old"),
            candidate=Engine(
                base_url="http://127.0.0.1:1/v1",
                model="model-new",
                system_prompt="Be curt.",
                agents={"billing": {"system_prompt": "Be curt too."}},
            ),
            graders={},
            policy=policy,
            policy_hash=content_hash(policy),
        )
        run = RunRow(
            run_id=run_id,
            created_by="ci",
            created_at=now,
            manifest=manifest,
            manifest_hash=content_hash(manifest),
        )
        ungraded = {case.case_id: status for case, status in zip(cases[::-1], last_statuses, strict=False)}
        results = [
            result(
                case,
                side,
                passed=case is not cases[0] or side == "baseline",
                grader=grader,
                truncated=truncated,
            )
            .model_copy(
                update={"status": ungraded[case.case_id]}
                if side == "candidate" and case.case_id in ungraded
                else {}
            )
            .sealed(run.manifest_hash, case.case_hash)
            for case in cases
            for side in SIDES
        ]
        status = RunStatus(run_id=run_id, deadline=now, at=now).moved(state, now)
        rows = [run, *cases, *(edit(results) if edit else results), status]
        casemill.commit(rows, [RunFinished(run_id=run_id)])
        return run_id

    return finish


def result(case, side, passed, grader, truncated):
    answer = f"Your parcel ships {'tomorrow' if passed else 'next year'}, by air. It is {case.request_id}."
    return ResultRow(
        **case.model_dump(include={"run_id", "case_id", "sample_id", "request_id"}),
        config=side,
        result_id=derive_id("res", case.run_id, case.case_id, side),
        status="passed" if passed else "failed",
        grades=[Grade(grader=grader, check="says “tomorrow”", passed=passed)],
        output=Output(messages=[Message(role="assistant", content=answer)], truncated=truncated),
        latency_ms=412.5,
        finished_at=case.created_at,
    )
