"""The demo's story. Each part drives the real product through its API, and says in a few lines what came of it."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from random import Random

from casemill.client import Client
from casemill.demo import assistant, judge, labels, shop, traffic
from casemill.demo.engine import scripted_engine
from casemill.demo.traces import trace_of
from casemill.demo.traffic import Visit
from casemill.lib.errors import CasemillError
from casemill.lib.formatting.money import dollars
from casemill.replaying.replay import Verdict
from casemill_contracts.api.corpora import Document, NewUpload
from casemill_contracts.api.judge_reports import CalibrationReport
from casemill_contracts.api.judges import JudgeJob, NewJob
from casemill_contracts.api.quality import SliceQuality
from casemill_contracts.api.rollout import NewMove, NewRelease
from casemill_contracts.api.sampling import NewSamples
from casemill_contracts.api.summary import SummaryQuery
from casemill_contracts.api.topics import TopicQuery
from casemill_contracts.engine import AgentOverride, Engine
from casemill_contracts.judge import JudgeFile
from casemill_contracts.policy import CanaryPolicy, Policy

REQUESTS = 3600
DAYS = 2
CANARY_REQUESTS = 300
LEAKED = 12
JUDGED_SHARE = 0.2
SNAPSHOT = "regression"
_JUDGE = "shop-rules"
_BATCH = 500
_TOPICS_SHOWN = 3
_POLICY = Policy(
    margin=None,
    max_failed=0,
    min_coverage=1,
    canary=CanaryPolicy(
        # Wide, so that a few hundred sessions can decide. Latency is not judged: the fix adds a call on purpose.
        margins={
            "error": 0.1,
            "refusal": 0.1,
            "handoff": 0.1,
            "tool_failure": 0.1,
            "p50_latency_ms": None,
            "p95_latency_ms": None,
        },
        min_sessions=100,
    ),
)


class Tour:
    def __init__(self, client: Client, *, chinese: bool) -> None:
        self._client, self._chinese = client, chinese
        self._end, self._span = datetime.now(UTC).replace(minute=0, second=0, microsecond=0), timedelta(DAYS)
        self._visits: dict[str, Visit] = {}
        self._verdicts: dict[str, Verdict] = {}
        self._followed = ""
        """The id of the request that got the thumbs-down."""

    def parts(self) -> dict[str, Callable[[], Iterator[str]]]:
        return {
            "Traffic": self._traffic,
            "Privacy": self._privacy,
            "Topics": self._topics,
            "Cost": self._cost,
            "Alerts": self._alerts,
            "Find it": self._find,
            "The cause": self._cause,
            "Label it": self._label,
            "A judge": self._judging,
            "Test it": self._test,
            "Fix it": self._fix,
            "Canary": self._canary,
        }

    def _import(self, visits: Iterable[Visit]) -> None:
        rows = []
        for visit in visits:
            self._visits[visit.request["request_id"]] = visit
            rows += [trace_of(visit), *filter(None, [visit.feedback])]
        for start in range(0, len(rows), _BATCH):
            self._client.ingest.import_rows(rows[start : start + _BATCH])
        while not self._client.ingest.close_import().closed:
            pass
        self._client.settle()

    def _drawn(self) -> dict[str, Visit]:
        """The random samples, by id."""
        draws = self._client.samples.draws()
        return {draw.sample_id: self._visits[draw.request_id] for draw in draws if draw.purpose == "estimate"}

    def _traffic(self) -> Iterator[str]:
        self._import(traffic.visits(REQUESTS, self._end - self._span, self._span, chinese=self._chinese))
        totals = self._client.requests.imported()
        yield (
            f"{totals.requests:,} traces of a shop's two support agents over {DAYS} days, "
            f"in English{' and Chinese' * self._chinese}, with {totals.feedback:,} ratings."
        )

    def _privacy(self) -> Iterator[str]:
        planted = left = 0
        for sample in self._client.samples.export():
            visit = self._visits[sample.request_id]
            sent = json.dumps(visit.request["messages"], ensure_ascii=False)
            kept = sample.model_dump_json(include={"messages"})
            values = [value for value in visit.customer.personal_data() if value in sent]
            planted, left = planted + len(values), left + sum(value in kept for value in values)
        yield f"Of {planted:,} names, e-mail addresses and numbers planted in the samples, {left} are left."

    def _topics(self) -> Iterator[str]:
        self._client.topics.update()
        self._client.settle()
        found = self._client.topics.list(TopicQuery(sort="bad_feedback"))
        yield (
            found.note or f"Customers ask about {len(found.topics)} topics. Those with the most thumbs-downs:"
        )
        for topic in found.topics[:_TOPICS_SHOWN]:
            size = f"{topic.requests:,} requests, which cost {dollars(topic.cost_usd)}"
            yield f"{topic.bad_feedback} for “{topic.name}”: {size}"

    def _cost(self) -> Iterator[str]:
        agents = self._client.requests.summary(SummaryQuery(by="agent")).slices
        parts = (f"{each.value} {dollars(each.cost_usd)} for {each.requests:,} requests" for each in agents)
        yield f"At invented prices: {', '.join(parts)}."

    def _alerts(self) -> Iterator[str]:
        began = self._end - self._span * traffic.INCIDENT_SHARE
        yield f"We broke the order system for the tenant {traffic.INCIDENT_TENANT} at {began:%H:%M} UTC."
        alerts = [f"{alert.severity.upper()}  {alert.summary}" for alert in self._client.drift.alerts()]
        yield from alerts or ["There was no alert."]

    def _find(self) -> Iterator[str]:
        told = (each for each in self._visits.values() if "comment" in (each.feedback or ()))
        signed = (each for each in told if each.customer.name in each.question and not each.customer.chinese)
        self._followed = max(each.request["request_id"] for each in signed)
        text = self._client.requests.text(self._followed)
        assert text.conversation
        yield f"One thumbs-down, on the request {self._followed}:"
        yield f"Customer: “{text.conversation.messages[1].content}”"
        yield f"Answer: “{text.conversation.messages[-1].content}”"
        yield f"Comment: “{text.feedback[0].comment}”"

    def _cause(self) -> Iterator[str]:
        steps = self._client.requests.show(self._followed).steps
        yield (
            ", then ".join(f"{step.agent} called {step.name}" for step in steps if step.kind == "tool_call")
            + "."
        )
        last = max(number for number, step in enumerate(steps) if step.kind == "model_call")
        call = self._client.requests.text(self._followed, step=last).conversation
        assert call
        agent, prompt = steps[last].agent, call.messages[0].content
        yield f"The shop allows {shop.RETURN_DAYS} days, but {agent}'s prompt says: “{prompt}”"

    def _label(self) -> Iterator[str]:
        drawn = self._drawn()
        self._leak(drawn)  # first, so that the labelled samples meet the corpus on becoming cases
        [picked] = self._client.samples.add(NewSamples(request_ids=(self._followed,)))
        assert picked.sample_id
        ours = {picked.sample_id: self._visits[self._followed]}
        self._client.settle()
        for samples in (ours, {key: visit for key, visit in drawn.items() if key not in ours}):
            self._client.labels.add(labels.simulated(samples))
            self._client.settle()
        quality = next(iter(self._client.quality.slices()))
        truth = sum(not visit.failed for visit in self._visits.values()) / len(self._visits)
        yield f"Ours fails, and must call issue_refund. {quality.labels} random samples get a label too."
        yield (
            f"Ratings say {quality.feedback_rate:.1%} of answers are good. The labels say {_rate(quality)}. "
            f"The truth is {truth:.1%}."
        )

    def _leak(self, drawn: dict[str, Visit]) -> None:
        others = (key for key, visit in drawn.items() if not any(turn.result for turn in visit.turns))
        self._leaked = Random(1).sample(sorted(others), LEAKED)
        documents = [
            Document(
                line=line, turns=[f"Support transcript {line}, kept for fine-tuning. {drawn[key].question}"]
            )
            for line, key in enumerate(self._leaked, 1)
        ]
        upload = self._client.corpora.begin(NewUpload(name="fine-tuning", use="training")).upload
        self._client.corpora.add(upload, documents)
        self._client.corpora.commit(upload)
        self._client.settle()

    def _judging(self) -> Iterator[str]:
        with scripted_engine(judge.respond) as engine:
            file = JudgeFile(
                name=_JUDGE, base_url=engine.base_url, model="scripted-judge", criteria=(judge.CRITERION,)
            )
            self._client.judges.add(file)
            calibration = self._job(NewJob(kind="calibrate", judge=_JUDGE))
            if not isinstance(calibration.report, CalibrationReport):
                raise CasemillError(f"The judge was not calibrated. {calibration.problem}")
            scoring = self._job(NewJob(kind="score", judge=_JUDGE, share=JUDGED_SHARE))
            self._client.judges.stop_job(scoring.job_id)
        recall, quality = calibration.report.rubric.recall, next(iter(self._client.quality.slices()))
        yield (
            f"A scripted judge finds {recall.hits} of the {recall.of} labelled failures. With its scores of "
            f"{quality.judged:,} requests, the labels say {_rate(quality)}."
        )

    def _job(self, wanted: NewJob) -> JudgeJob:
        job = self._client.judges.start_job(wanted)
        while job.state == "running":
            time.sleep(0.2)
            job = self._client.judges.job(job.job_id)
        self._client.settle()
        return job

    def _test(self) -> Iterator[str]:
        snapshot = self._client.freeze(SNAPSHOT)
        stopped = sum(
            each.state == "rejected" for each in self._client.cases.list() if each.sample_id in self._leaked
        )
        yield (
            f"The labels become {snapshot.cases} test cases. "
            f"We leaked {LEAKED} more into training data, and {stopped} of those were kept out."
        )
        yield self._replay(shop.PRODUCTION, "today's prompt")

    def _fix(self) -> Iterator[str]:
        yield self._replay(shop.HASTY, "with no limit")
        yield self._replay(shop.FIXED, f"with {shop.RETURN_DAYS} days")

    def _replay(self, version: str, what: str) -> str:
        billing = shop.billing(version)
        with scripted_engine(lambda request: assistant.respond(request["messages"])) as engine:
            changed = {billing.name: AgentOverride(system_prompt=billing.prompt, model=billing.model)}
            candidate = Engine(
                name=version, base_url=engine.base_url, model=shop.TRIAGE.model, agents=changed
            )
            self._verdicts[version] = verdict = self._client.replay(SNAPSHOT, candidate, policy=_POLICY)
        failures = verdict.failures()
        ours = next(each.case_id for each in self._client.cases.list() if each.request_id == self._followed)
        fate = "fails" if ours in failures else "passes"
        return f"{verdict.verdict}  {version}, {what}: {len(failures)} cases fail. Ours {fate}."

    def _canary(self) -> Iterator[str]:
        name, releases = shop.FIXED, self._client.releases
        report = self._verdicts[name].report.report_hash
        releases.add(
            NewRelease(
                name=name, report=report, app=shop.APP, prompt_version=name, reason="Refunds for 30 days"
            )
        )
        releases.move(name, NewMove(state="staged", reason="The gate passed"))
        releases.move(name, NewMove(state="canary", reason="Half of all sessions"))
        now, moment = datetime.now(UTC), timedelta(milliseconds=100)
        self._import(traffic.visits(CANARY_REQUESTS, now, moment, 2, chinese=self._chinese, canary=name))
        advice = releases.verdict(name)
        yield f"{name} serves half of the next {CANARY_REQUESTS} customers, and all are asked for a rating."
        yield f"{advice.verdict.upper().replace('_', ' ')}  {advice.reason}"


def _rate(quality: SliceQuality) -> str:
    return f"{quality.estimate:.1%} (95% interval: {quality.low:.1%} to {quality.high:.1%})"
