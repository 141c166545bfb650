"""The step: labels become cases, and a new corpus has the cases checked again."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

from casemill.platform.stage import Outcome, Ref, Stage, Tick
from casemill.review.curation import admission, candidates, checks, links, rechecking
from casemill.review.curation.admission import next_decision
from casemill.review.curation.corpora import CorpusRegistry
from casemill.review.curation.editing import Editor
from casemill.review.curation.rulings import AUTOMATIC
from casemill.review.curation.tables import cases, corpora
from casemill.review.curation.tables.cases import CaseRow, DecisionRow
from casemill.review.curation.vectors import VectorCache
from casemill.review.labeling.public import LabelRow, accepted_labels
from casemill.traffic.redaction.public import SampleRow
from casemill_contracts.api.cases import CheckResult
from casemill_contracts.base import Event
from casemill_contracts.events.corpora import CorpusAdded
from casemill_contracts.events.samples import SampleEvent
from casemill_contracts.topics import CORPORA, LABELS

_MISSED_WITHIN = timedelta(days=7)
"""How far back the tick looks for labels whose event a crash cut off."""


class Curation(Stage):
    """An event only says where to look: what the store holds decides, so order and repeats do not matter."""

    name = "curation"
    consumes = (LABELS, CORPORA)
    tick_seconds = 3600

    def tick(self, tick: Tick) -> Outcome:
        self.context.shared(CorpusRegistry).sweep()
        self._forget_withdrawn_corpora()
        store = self.context.store
        missed = cases.accepted_without_case(store, tick.now - _MISSED_WITHIN)
        self.context.pipeline.commit(self.name, self._curate(missed - cases.withheld(store, missed)))
        return rechecking.recheck(self.context)

    def _forget_withdrawn_corpora(self) -> None:
        self.context.shared(VectorCache).keep_only(
            [each.serial for each in corpora.ready_corpora(self.context.store)]
        )

    def handle(self, events: Sequence[Event]) -> Outcome:
        store, outcome = self.context.store, Outcome()
        self._forget_withdrawn_corpora()
        if sample_ids := {event.sample_id for event in events if isinstance(event, SampleEvent)}:
            outcome.rows += self._retire(cases.withdrawn(store, sample_ids))
            outcome.extend(self._curate(sample_ids - cases.withheld(store, sample_ids)))
        if any(isinstance(event, CorpusAdded) for event in events):
            self.context.pipeline.commit(self.name, outcome)
            return rechecking.recheck(self.context)
        return outcome

    def _retire(self, sample_ids: set[str]) -> list[DecisionRow]:
        store = self.context.store
        ids = {decision.case_id for decision in store.among(DecisionRow, "sample_id", sample_ids)}
        return [
            next_decision(self.context.now(), decision, "retired", cases.WITHDRAWN_REASON, AUTOMATIC)
            for decision in cases.latest_decisions(store, ids).values()
            if decision.state != "retired"
        ]

    def _curate(self, sample_ids: set[str]) -> Outcome:
        with self.context.shared(Editor).lock:  # a curator's edit would take the same version number
            due = self._propose(sample_ids)
        return admission.admit(self.context, due)

    def _propose(self, sample_ids: set[str]) -> list[CaseRow]:
        """Store a version for each new label, and return what must be checked."""
        context, store, now = self.context, self.context.store, self.context.now()
        review_on = (now + context.settings.curation.review_after).date()
        labels = accepted_labels(store, sample_ids)
        versions = defaultdict(list)
        for version in cases.versions(store, map(candidates.case_id_of, sample_ids)).values():
            versions[version.case_id].append(version)
        known = {case_id: own[-1] for case_id, own in versions.items()}
        standing = cases.latest_decisions(store, known)
        samples = {row.sample_id: row for row in store.among(SampleRow, "sample_id", labels)}
        used = (case.label_id for case in known.values())
        earlier = {row.label_id: row for row in store.among(LabelRow, "label_id", used)}
        proposed, due = Outcome(), list[CaseRow]()
        for sample_id in sorted(sample_ids):
            case, accepted = known.get(candidates.case_id_of(sample_id)), labels.get(sample_id)
            decision = standing.get(case.key) if case else None
            if accepted and sample_id in samples and (not case or case.label_id != accepted.label.label_id):
                sample, label = samples[sample_id], accepted.label
                if case and (before := earlier.get(case.label_id)):
                    case = candidates.with_label(versions[case.case_id], sample, label, before, now)
                else:
                    case = candidates.from_sample(sample, label, case, now, review_on)
                decision = None
                proposed.rows.append(case)
            elif case and (facts := candidates.late_facts(case, samples.get(sample_id))):
                case, decision = candidates.next_version(case, now, **facts), None
                proposed.rows.append(case)
            if case is None:
                continue
            if decision is None:
                proposed.rows.append(admission.proposal(case, "its sample's label was accepted", AUTOMATIC))
            if decision is None or _is_due(decision, checks.label_agreement(case, accepted)):
                source = Ref("label", case.label_id) if case.label_id else Ref("sample", sample_id)
                proposed.links.append(links.came_from(case, source))
                due.append(case)
        context.pipeline.commit(self.name, proposed)
        return due


def _is_due(decision: DecisionRow, agreement: CheckResult) -> bool:
    """Whether a version was never checked, or its label has been disputed or restored since."""
    if decision.state in ("rejected", "retired"):
        return False
    return not any(
        (each.name, each.outcome) == (agreement.name, agreement.outcome) for each in decision.checks
    )
