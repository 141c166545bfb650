"""One search for topics: embed a sample, add the groups that are new, and learn all topics' words again."""

import logging
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np

from casemill.lib.errors import Unavailable
from casemill.lib.ids import content_hash
from casemill.lib.text.embedding_files import ENGLISH, MULTILINGUAL, EmbeddingModel
from casemill.lib.text.embeddings import DIMENSIONS, Vectors, embedder, pack, unpack
from casemill.lib.text.language import language_of
from casemill.platform.stage import Context
from casemill.traffic.topics.boilerplate import template_of, without
from casemill.traffic.topics.classifier import Classifier
from casemill.traffic.topics.clusters import has_emerged, new_centres
from casemill.traffic.topics.questions import TEXT_LASTS, drawn, sessions_between
from casemill.traffic.topics.shared_words import Question, words_of_groups
from casemill.traffic.topics.tables import ClassifierRow, ProblemRow, TopicRow, UpdateRow

log = logging.getLogger(__name__)

MIN_SESSIONS = 50
"""With fewer in English, or in other languages, no topic is looked for there."""
MAX_TOPICS = 300
_READ_FOR_WORDS = 4
"""Times the embedded sample. Words cost little, and more of them reach ten writers."""
_NAME_WORDS = 3
_LOOK_BACK = timedelta(days=1)


def is_due(context: Context, last: UpdateRow | None, *, asked: bool) -> bool:
    """Until there is a whole sample, each doubling of the traffic is worth a search."""
    now, settings = context.now(), context.settings.topics
    fresh = sessions_between(context.store, max(last.at, now - TEXT_LASTS) if last else now - TEXT_LASTS, now)
    if fresh < MIN_SESSIONS or last is None or asked:
        return fresh >= MIN_SESSIONS
    return now - last.at >= settings.every or last.sessions <= min(fresh, settings.sample)


def search(context: Context, last: UpdateRow | None) -> UpdateRow | None:
    """None if nothing could be embedded. Its row is written last, so a search that is cut short is repeated."""
    store, now, size = context.store, context.now(), context.settings.topics.sample
    oldest = now - TEXT_LASTS
    between = max(last.at, oldest) if last else oldest
    later, earlier = _questions(context, between, now), _questions(context, oldest, between)
    template = template_of(each.text for each in (*later, *earlier))
    later, earlier = ([q._replace(text=without(template, q.text)) for q in some] for some in (later, earlier))
    # Half is for the latest traffic, or a new topic would drown in the rest of the week.
    taken = later[: max(size // 2, size - len(earlier))]
    topics = store.where(TopicRow, "1 ORDER BY number")
    embedded, problem = _embedded(context, taken + earlier[: size - len(taken)], topics)
    store.insert([ProblemRow(name="search", at=now, error=problem)])
    recent = set(taken if earlier else ())
    for model, (questions, vectors) in embedded.items():
        topics += _found(model, vectors, topics, now, later=sum(each in recent for each in questions))
    if problem and any(each.embedder not in {m.kind for m in embedded} for each in topics):
        return None  # a classifier without that model's topics would take their requests away
    if not (embedded and topics):
        return None
    classifier = _classifier(embedded, topics, template)
    gained = tuple(each.topic_id for each in topics if last is None or each.found_at > last.at)
    store.insert(_described(context, topics, classifier, earlier, later, gained))
    store.insert([ClassifierRow(at=now, vector=classifier.packed())])
    update = UpdateRow(at=now, sessions=len(earlier + later), since=between - _LOOK_BACK, gained=gained)
    store.insert([update])
    return update


def _questions(context: Context, since: datetime, until: datetime) -> list[Question]:
    rows = drawn(context.store, since, until, _READ_FOR_WORDS * context.settings.topics.sample)
    return [Question(text, row.person, row.has_user) for row in rows if (text := row.text).strip()]


Embedded = dict[EmbeddingModel, tuple[list[Question], Vectors]]


def _embedded(
    context: Context, sample: Sequence[Question], topics: Sequence[TopicRow]
) -> tuple[Embedded, str]:
    """English has a model of its own, which is smaller and tells its questions apart better."""
    by_model: dict[EmbeddingModel, list[Question]] = {ENGLISH: [], MULTILINGUAL: []}
    for each in sample:
        if language := language_of(each.text):
            by_model[ENGLISH if language == "en" else MULTILINGUAL].append(each)
    found, problems = {}, []
    for model, questions in by_model.items():
        if len(questions) < (1 if any(each.embedder == model.kind for each in topics) else MIN_SESSIONS):
            continue
        texts = [each.text for each in questions]
        rows = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        try:
            vectors = embedder(model, context.settings.models_dir).embed(list(rows))
        except Unavailable as error:
            log.warning("No topics were looked for. %s", error)
            problems.append(str(error))
        else:
            found[model] = questions, vectors[[rows[text] for text in texts]]
    return found, " ".join(problems)


def _found(
    model: EmbeddingModel, vectors: Vectors, topics: Sequence[TopicRow], now: datetime, later: int
) -> list[TopicRow]:
    if len(vectors) < MIN_SESSIONS:
        return []
    known = unpack([each.vector for each in topics if each.embedder == model.kind])
    centres = map(pack, new_centres(vectors, known, later)[: max(MAX_TOPICS - len(topics), 0)])
    return [
        TopicRow(
            topic_id=f"top_{content_hash(centre)[:8]}",
            number=number,
            embedder=model.kind,
            vector=centre,
            found_at=now,
        )
        for number, centre in enumerate(centres, max((each.number for each in topics), default=0) + 1)
    ]


def _classifier(embedded: Embedded, topics: Sequence[TopicRow], template: frozenset[int]) -> Classifier:
    centres = unpack([each.vector for each in topics]).reshape(-1, DIMENSIONS)
    questions = [each for some, _ in embedded.values() for each in some]
    cosines = np.vstack(
        [
            (vectors @ centres.T) * np.array([each.embedder == model.kind for each in topics])
            for model, (_, vectors) in embedded.items()
        ]
    )
    texts, writers = [each.text for each in questions], [each.person for each in questions]
    return Classifier.fitted(texts, writers, cosines, [each.topic_id for each in topics], template)


def _described(
    context: Context,
    topics: Sequence[TopicRow],
    classifier: Classifier,
    earlier: Sequence[Question],
    later: Sequence[Question],
    gained: Sequence[str],
) -> list[TopicRow]:
    """With today's words. A name stays once it has been given, since people have come to know it."""
    questions = [*earlier, *later]
    places = [classifier.topic_of(each.text) for each in questions]
    words = words_of_groups(questions, places)
    before, after = Counter(places[: len(earlier)]), Counter(places[len(earlier) :])
    rows, titles = [], {each.title for each in topics}
    for topic in topics:
        key = topic.topic_id
        own = [word for word in words.get(key, topic.words) if context.redactor.text(word) == word]
        names = (", ".join(own[:count]) for count in range(_NAME_WORDS, len(own) + _NAME_WORDS))
        titles.add(title := topic.title or next((each for each in names if each not in titles), ""))
        changes: dict[str, object] = {"words": tuple(own), "title": title}
        if key in gained and len(gained) < len(topics):
            changes["emerged"] = has_emerged(before[key], after[key], len(earlier), len(later))
        rows.append(topic.model_copy(update=changes))
    return rows
