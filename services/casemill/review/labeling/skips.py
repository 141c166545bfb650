"""Going back to a task that its labeler skipped."""

from casemill.platform.db.store import Store
from casemill.platform.web.auth import Caller
from casemill.review.labeling.queue import TaskQueue
from casemill.review.labeling.tables.tasks import SHOWABLE, TransitionRow, showable
from casemill.review.labeling.task import Task


def undo_skip(caller: Caller, grant: TransitionRow) -> Task | None:
    """The task, leased anew in the place of the one in hand. None if someone else has taken or finished it."""
    context, annotator = caller.context, grant.actor
    queue = context.shared(TaskQueue)
    with queue.changing("lease", grant.task_id) as task:
        task.undo_skip(annotator)
        if (
            task.needs_label_from(annotator)
            and not task.state.holder
            and showable(context.store, [grant.task_id])
        ):
            if in_hand := queue.held(caller, annotator):
                with queue.changing("lease", in_hand.row.task_id) as other:
                    other.release(in_hand.state.lease_id, annotator, skip=False)
            task.lease(annotator, context.settings.labeling.lease)
    return task if task.state.holder == annotator else None


def skipped_leases(store: Store, annotator: str) -> list[str]:
    """The last lease of each task that this annotator skipped and that still waits, the latest first."""
    sql = f"""
        SELECT concat(task_id, '.', toString(max(version))) AS lease_id FROM task_transitions
        WHERE actor = {{annotator:String}} AND reason = 'leased' AND task_id IN (
            SELECT task_id FROM tasks WHERE {SHOWABLE}
                AND task_id IN (
                    SELECT task_id FROM task_states WHERE has(seen_by, {{annotator:String}}) AND resting != 'accepted'
                )
                AND task_id NOT IN (SELECT task_id FROM labels WHERE annotator = {{annotator:String}})
        )
        GROUP BY task_id ORDER BY max(at) DESC
    """
    return [row["lease_id"] for row in store.query(sql, annotator=annotator)]
