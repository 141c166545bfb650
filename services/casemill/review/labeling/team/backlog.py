"""Where each queue stands: its backlog, and the labels that its interval still needs."""

from collections import Counter, defaultdict
from dataclasses import astuple
from datetime import timedelta

from casemill.platform.db.store import Store, chunks
from casemill.platform.stage import Context
from casemill.platform.tables.access import TokenRow
from casemill.review.labeling.random_order import holding_up
from casemill.review.labeling.tables.drawn import labelled_draws
from casemill.review.labeling.tables.labels import COUNTED_LABELS, PROGRAMS
from casemill.review.labeling.tables.tasks import ALL, BY_QUEUE, WAITING, TaskCondition
from casemill.review.labeling.team.pace import people_pace
from casemill.review.labeling.team.queues import TeamQueues
from casemill.review.labeling.team.width import Pool, labels_to_width
from casemill_contracts.api.access import Role
from casemill_contracts.api.labels import annotator_name
from casemill_contracts.api.team import QueueStatus
from casemill_contracts.estimate import Estimate

DAYS = 30
_RECENT = f"""purpose = 'estimate'
    AND started_at > (SELECT max(started_at) FROM draws WHERE purpose = 'estimate') - INTERVAL {DAYS} DAY"""


def statuses(context: Context) -> list[QueueStatus]:
    store, queues, since = context.store, TeamQueues(context), context.now() - timedelta(days=DAYS)
    team_pace, held_up = people_pace(store, since, ALL), _held_up(store)
    tokens = [row for row in store.where(TokenRow) if row.valid_at(context.now())]
    labelers = recent_labelers(context) | {annotator_name(t.name) for t in tokens if t.role == Role.LABELER}
    known = labelers | {annotator_name(row.name) for row in tokens}
    found = []
    for queue in queues.all:
        among = queues.tasks_of([queue])
        waiting, due = _backlog(store, among)
        # Another language or a riskier conversation takes another time.
        pace = team_pace and ((due and people_pace(store, since, among)) or team_pace)
        pools = _pools(store, among)
        status = QueueStatus(
            **dict(queue),
            unknown_people=tuple(each for each in queue.people if each not in known),
            unattended=bool(waiting) and queues.is_left_to_nobody(queue, labelers),
            waiting=waiting,
            labels_due=due,
            hours=pace and Estimate(*(due * seconds / 3600 for seconds in astuple(pace))),
            labelled=sum(pool.labels for pool in pools),
            unlabelled=sum(pool.draws - pool.labels for pool in pools),
            labels_to_width=labels_to_width(pools, queue.width),
            holds_up=sum(held_up[each] for each in samples_among(store, among, list(held_up))),
        )
        found.append(status)
    return found


def recent_labelers(context: Context) -> set[str]:
    sql = f"""
        SELECT DISTINCT annotator FROM labels
        WHERE source NOT IN {PROGRAMS} AND at >= {{since:DateTime64(6, 'UTC')}}
    """
    return {row["annotator"] for row in context.store.query(sql, since=context.now() - timedelta(days=DAYS))}


def samples_among(store: Store, among: TaskCondition, sample_ids: list[str]) -> set[str]:
    sql = f"SELECT DISTINCT sample_id FROM tasks WHERE sample_id IN {{keys:Array(String)}} AND {among.sql}"
    rows = (row for keys in chunks(sample_ids) for row in store.query(sql, keys=keys, **among.parameters))
    return {row["sample_id"] for row in rows}


def _backlog(store: Store, among: TaskCondition) -> tuple[int, int]:
    """A task that has a label needs one more, whether that is its second or decides a dispute."""
    begun = f"task_id IN (SELECT task_id FROM labels WHERE source NOT IN {PROGRAMS})"
    sql = f"""
        SELECT count() AS waiting, sum(if({begun}, 1, labels_needed)) AS due
        FROM tasks WHERE {WAITING} AND {among.sql}
    """
    [row] = store.query(sql, **among.parameters)
    return row["waiting"], row["due"]


def _pools(store: Store, among: TaskCondition) -> list[Pool]:
    sql = f"""
        SELECT count() AS draws, sum(stands_for) AS weight, sum(stands_for * stands_for) AS squared_weight,
               countIf(label_id != '') AS labels, countIf(label_id != '' AND passed) AS passes
        FROM (
            SELECT sample_id, stratum, 1 / ifNull(inclusion_probability, 1) AS stands_for FROM draws
            WHERE {_RECENT} AND {among.sql}
        ) AS d LEFT JOIN ({COUNTED_LABELS}) AS counted USING sample_id
        GROUP BY splitByChar('/', toString(stratum))[1]
    """
    return [Pool(**row) for row in store.query(sql, **among.parameters)]


def _held_up(store: Store) -> Counter[str]:
    """For the sample at which each frame's slowest queue stands, how many labels are beyond it."""
    frames = defaultdict(list)
    for draw in labelled_draws(store, f"(SELECT source_id FROM draws WHERE {_RECENT} AND {BY_QUEUE})"):
        frames[draw.frame_id].append(draw)
    found = Counter[str]()
    for draws in frames.values():
        if slowest := holding_up(draws):
            found[slowest.sample_id] = sum(
                d.passed is not None and d.position >= slowest.position for d in draws
            )
    return found
