"""Cases that a person asks for before their samples have a label."""

from collections.abc import Iterable

from casemill.platform.db.store import Store
from casemill.platform.stage import Context, Outcome, Ref
from casemill.review.curation import admission, candidates, links
from casemill.review.curation.editing import Editor
from casemill.review.curation.tables import cases
from casemill.review.curation.tables.cases import DecisionRow
from casemill.review.labeling.public import accepted_labels
from casemill.traffic.redaction.public import SampleRow


def cases_of_samples(store: Store, sample_ids: Iterable[str]) -> list[DecisionRow]:
    """The latest decision about each case that came from one of these samples."""
    rows = sorted(store.among(DecisionRow, "sample_id", sample_ids), key=lambda row: (row.key, row.at))
    return list({row.case_id: row for row in rows}.values())


def make_cases(context: Context, sample_ids: Iterable[str], by: str) -> None:
    """Nothing says yet what a good answer is, so each waits in review for a label or for checks."""
    store, now, wanted = context.store, context.now(), set(sample_ids)
    review_on = (now + context.settings.curation.review_after).date()
    with context.shared(Editor).lock:
        known = cases.latest(store, map(candidates.case_id_of, wanted)).values()
        wanted -= {case.sample_id for case in known} | cases.withheld(store, wanted)
        labels = {key: accepted.label for key, accepted in accepted_labels(store, wanted).items()}
        made = [
            candidates.from_sample(sample, labels.get(sample.sample_id), None, now, review_on, by)
            for sample in store.among(SampleRow, "sample_id", wanted)
        ]
        proposals = (admission.proposal(case, "it was picked from traffic", by) for case in made)
        sources = [links.came_from(case, Ref("sample", case.sample_id)) for case in made]
        context.pipeline.commit("curation.pick", Outcome(rows=[*made, *proposals], links=sources))
    context.pipeline.commit("curation.pick", admission.admit(context, made))
