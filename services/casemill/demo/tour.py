"""The demo's stages. Each drives the real product through its API, and says in a line or two what came of it."""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from random import Random

from casemill.client import Client
from casemill.demo import assistant, judge, labels, traffic
from casemill.demo.assistant import Flaw
from casemill.demo.engine import scripted_engine
from casemill.lib.errors import CasemillError
from casemill_contracts.api.cases import CaseFilter
from casemill_contracts.api.corpora import Document, NewUpload
from casemill_contracts.api.gate import IssuedReport, NewReport
from casemill_contracts.api.judge_reports import CalibrationReport
from casemill_contracts.api.judges import JudgeJob, NewJob
from casemill_contracts.api.label_files import LabelImport
from casemill_contracts.api.replay import NewRun
from casemill_contracts.api.rollout import NewMove, NewRelease
from casemill_contracts.api.snapshots import NewSnapshot
from casemill_contracts.engine import Engine
from casemill_contracts.judge import JudgeFile

REQUESTS = 6000
DAYS = 2
LEAKED = 12
JUDGED_SHARE = 0.25
SNAPSHOT = "regression"
_JUDGE = "shop-rules"
_BATCH = 1000


class Tour:
    def __init__(self, client: Client, *, chinese: bool) -> None:
        self._client, self._chinese = client, chinese
        midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
        self._start, self._span = midnight - timedelta(days=DAYS), timedelta(days=DAYS)
        visits = traffic.visits(REQUESTS, self._start, self._span, chinese=chinese)
        self._visits = {visit.request["request_id"]: visit for visit in visits}
        self._drawn: dict[str, traffic.Visit] = {}
        self._reports: dict[str, IssuedReport] = {}

    def stages(self) -> dict[str, Callable[[], Iterator[str]]]:
        return {
            "Traffic": self._traffic,
            "Redaction": self._redaction,
            "Drift": self._drift,
            "Sampling": self._sampling,
            "Quality": self._quality,
            "Judge": self._judging,
            "Cases": self._cases,
            "Replay": self._replay,
            "Release": self._release,
            "Lineage": self._lineage,
        }

    def _traffic(self) -> Iterator[str]:
        rows = [row for visit in self._visits.values() for row in (visit.request, visit.feedback) if row]
        for start in range(0, len(rows), _BATCH):
            self._client.ingest.import_rows(rows[start : start + _BATCH])
        while not self._client.ingest.close_import().closed:
            pass
        self._client.settle()
        totals = self._client.requests.imported()
        yield (
            f"{totals.requests:,} generated requests to a shop's support assistant over {DAYS} days, "
            f"in English{' and Chinese' * self._chinese}, with {totals.feedback:,} ratings."
        )

    def _redaction(self) -> Iterator[str]:
        planted = left = 0
        example = ""
        for sample in self._client.samples.export():
            visit = self._visits[sample.request_id]
            sent = json.dumps(visit.request["messages"], ensure_ascii=False)
            kept = sample.model_dump_json(include={"messages"})
            values = [value for value in visit.customer.personal_data() if value in sent]
            planted, left = planted + len(values), left + sum(value in kept for value in values)
            if visit.question.endswith(f"{visit.customer.email}."):
                example = (sample.messages[1].content or "").rpartition("? ")[2].rpartition(". ")[2]
        yield f"Of {planted:,} names, e-mail addresses and numbers planted in the samples, {left} are left."
        yield f"“{example}”"

    def _drift(self) -> Iterator[str]:
        began = self._start + self._span * (1 - traffic.INCIDENT_SHARE)
        yield f"We broke the order system for tenant {traffic.INCIDENT_TENANT} at {began:%H:%M}. The alerts:"
        alerts = list(self._client.drift.alerts())
        yield from (f"{alert.severity.upper()}  {alert.summary}" for alert in alerts)
        if not alerts:
            yield "none"

    def _sampling(self) -> Iterator[str]:
        draws = list(self._client.samples.draws())
        self._drawn = {
            draw.sample_id: self._visits[draw.request_id] for draw in draws if draw.purpose == "estimate"
        }
        strata = Counter(draw.stratum for draw in draws if draw.purpose == "estimate")
        yield f"{strata.total()} draws with known probabilities: {_listed(strata)}."
        yield f"{len(draws) - strata.total()} more were drawn for alerts. They wait in the labeling queue."

    def _quality(self) -> Iterator[str]:
        rows = [row for sample_id, visit in self._drawn.items() for row in labels.simulated(sample_id, visit)]
        self._register_corpus()  # first, so that the labelled samples meet it on becoming cases
        self._client.labels.add(LabelImport(rows=rows))
        self._client.settle()
        quality = next(iter(self._client.quality.slices()))
        truth = sum(visit.flaw is None for visit in self._visits.values()) / len(self._visits)
        yield (
            f"Ratings say {quality.feedback_rate:.1%} pass. {quality.labels} simulated labels, weighted, say "
            f"{quality.estimate:.1%} ({quality.low:.1%} to {quality.high:.1%}). The truth is {truth:.1%}."
        )

    def _judging(self) -> Iterator[str]:
        with scripted_engine(judge.respond) as engine:
            file = JudgeFile(
                name=_JUDGE, base_url=engine.base_url, model="scripted-judge", criteria=(judge.CRITERION,)
            )
            self._client.judges.add(file)
            calibration = self._job(NewJob(kind="calibrate", judge=_JUDGE))
            if not isinstance(calibration.report, CalibrationReport):
                raise CasemillError(f"The judge was not calibrated. {calibration.problem}")
            recall, precision = calibration.report.rubric.recall, calibration.report.rubric.precision
            yield (
                f"Against those labels a scripted judge has recall {recall.hits}/{recall.of} and precision "
                f"{precision.hits}/{precision.of}. They are not people's, so it could not alone pass a release."
            )
            scoring = self._job(NewJob(kind="score", judge=_JUDGE, share=JUDGED_SHARE))
            self._client.judges.stop_job(scoring.job_id)
        quality = next(iter(self._client.quality.slices()))
        yield (
            f"With its scores of {quality.judged:,} requests, the same labels say "
            f"{quality.estimate:.1%} ({quality.low:.1%} to {quality.high:.1%})."
        )

    def _job(self, wanted: NewJob) -> JudgeJob:
        job = self._client.judges.start_job(wanted)
        while job.state == "running":
            time.sleep(0.2)
            job = self._client.judges.job(job.job_id)
        self._client.settle()
        return job

    def _register_corpus(self) -> None:
        self._leaked = Random(1).sample(sorted(self._drawn), LEAKED)
        documents = [
            Document(
                line=line,
                turns=[f"Support transcript {line}, kept for fine-tuning. {self._drawn[sample_id].question}"],
            )
            for line, sample_id in enumerate(self._leaked, 1)
        ]
        upload = self._client.corpora.begin(NewUpload(name="fine-tuning", use="training")).upload
        self._client.corpora.add(upload, documents)
        self._client.corpora.commit(upload)
        self._client.settle()

    def _cases(self) -> Iterator[str]:
        cases = list(self._client.cases.list())
        stopped = sum(case.state == "rejected" for case in cases if case.sample_id in self._leaked)
        snapshot = self._client.snapshots.create(NewSnapshot(alias=SNAPSHOT))
        yield f"{len(cases)} candidates: {_listed(Counter(case.state for case in cases))}."
        yield f"We leaked {LEAKED} into a training corpus, and {stopped} of those were rejected."
        yield f"The snapshot “{SNAPSHOT}” holds {snapshot.cases} cases."

    def _replay(self) -> Iterator[str]:
        yield "Two scripted engines stand in for candidates, each against the recorded answers."
        candidates: dict[str, tuple[Flaw, ...]] = {"hasty-v8": ("ignores_limit",), "careful-v8": ()}
        for name, flaws in candidates.items():
            self._reports[name] = report = self._report(name, flaws)
            broken = [rule.detail for rule in report.rules if rule.state != "pass"]
            if broken:
                yield f"{report.verdict}  {name}: {broken[0]}"
            elif paired := report.paired:
                yield f"{report.verdict}  {name}: fixes {paired.gain} cases, breaks {paired.loss}, no critical failure"

    def _report(self, name: str, flaws: tuple[Flaw, ...]) -> IssuedReport:
        respond = partial(assistant.respond, flaws=flaws)
        with scripted_engine(lambda request: respond(request["messages"])) as engine:
            candidate = Engine(name=name, base_url=engine.base_url, model=f"scripted-{name}")
            run = self._client.runs.start(NewRun(set=SNAPSHOT, candidate=candidate))
            while not self._client.runs.get(run.run_id).ended:
                time.sleep(0.2)
        self._client.settle()
        return self._client.reports.create(NewReport(run_id=run.run_id))

    def _release(self) -> Iterator[str]:
        name, report = "careful-v8", self._reports["careful-v8"].report_hash
        added = NewRelease(name=name, report=report, app=traffic.APP, reason="Fixes returns and refunds")
        self._client.releases.add(added)
        moved = self._client.releases.move(name, NewMove(state="staged", reason="The gate passed"))
        yield f"{name}: {' → '.join(move.state for move in moved.moves)}, citing report {report[:12]}."

    def _lineage(self) -> Iterator[str]:
        accepted = {case.sample_id for case in self._client.cases.list(CaseFilter(state="accepted"))}
        sample_id = min(each for each, visit in self._drawn.items() if visit.flaw and each in accepted)
        made = dict.fromkeys(row.made_kind for row in self._client.lineage.of(sample_id))
        yield f"{sample_id}: {' → '.join(made)}"


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in counts.most_common())
