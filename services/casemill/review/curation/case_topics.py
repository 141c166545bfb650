"""The topics of cases. They are no part of a case, since a topic can be found or merged later."""

from collections.abc import Iterable

from casemill.platform.stage import Context
from casemill.review.curation.tables.cases import CaseRow
from casemill.traffic.assembly.public import merges, topics_of_samples
from casemill.traffic.topics.public import topic_giver


def topics_of_cases(context: Context, cases: Iterable[CaseRow]) -> dict[str, str]:
    """By case id: its request's topic, or else the one that its words give it."""
    listed, by_words, merged = list(cases), topic_giver(context), merges(context)
    of_requests = topics_of_samples(context, (case.sample_id for case in listed))
    found = {case.case_id: of_requests.get(case.sample_id) or by_words(case.conversation) for case in listed}
    return {case_id: merged.get(topic, topic) for case_id, topic in found.items() if topic}
