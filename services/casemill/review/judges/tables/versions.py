"""A judge as a versioned artifact."""

from casemill.lib.errors import NotFound
from casemill.platform.db.hashes import Hashed
from casemill.platform.db.store import Store
from casemill.platform.db.table import Row, Table
from casemill_contracts.api.judges import JudgeVersion


class JudgeRow(Row, JudgeVersion):
    """One version of a judge. Its id is the hash of all that could change a verdict."""

    table = Table("judges", owner="judges", order_by="judge_id", retention=(), erase_by=())


JUDGES = Hashed(JudgeRow, "jdg_", "judge_id")


def all_judges(store: Store) -> list[JudgeRow]:
    """By name, with each name's current version first."""
    return store.where(JudgeRow, "1 ORDER BY name, added_at DESC")


def find_judge(store: Store, reference: str) -> JudgeRow:
    """By its name, by `name@version`, or by its id or the beginning of that."""
    for judge in all_judges(store):
        if reference.strip() in (judge.name, judge.title, judge.judge_id):
            return judge
    if hashed := JUDGES.find(store, reference):
        return hashed
    raise NotFound("No judge has that name. `casemill judge list` shows them, and `judge add FILE` adds one.")
