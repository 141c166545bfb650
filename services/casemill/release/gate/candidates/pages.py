"""The console's page for comparing candidates."""

from collections import defaultdict
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Query, Request, Response

from casemill.lib.formatting.counts import counted
from casemill.lib.formatting.money import digits
from casemill.platform.web.auth import Caller, Releaser, Viewer
from casemill.platform.web.pages import page, see_other
from casemill.platform.web.paging import paged
from casemill.release.gate import formatting
from casemill.release.gate.candidates.choosing import choose
from casemill.release.gate.candidates.comparing import Lineup, shown_choice
from casemill.release.gate.candidates.fairness import set_of
from casemill.release.gate.candidates.tables import judged_runs, newest_choices
from casemill.release.gate.report_tables import TONES
from casemill.release.replay.public import is_blind
from casemill.review.curation.public import case_openings, resolve_set
from casemill_contracts.api.candidates import MOST_CANDIDATES, Contenders, NewChoice
from casemill_contracts.results import Name

router = APIRouter(prefix="/runs/compare", include_in_schema=False)

_CHOICES_SHOWN = 20


@router.get("")
def compare_page(
    request: Request,
    caller: Viewer,
    run: Annotated[list[Name] | None, Query(max_length=MOST_CANDIDATES)] = None,
    snapshot: str = "",
    blind: bool = False,
    part: Annotated[str, Query(alias="slice")] = "",
) -> Response:
    if not run or len(run) < 2:
        return _picking(request, caller, snapshot, run or [])
    lineup = Lineup(caller, Contenders(run_ids=run, blind=blind))
    comparison, grid = lineup.shown(), lineup.grid()
    rows = paged(request, [row for row in grid if not part or part in row.slices])
    slices = defaultdict[str, dict[str, object]](dict)
    for candidate in comparison.candidates:
        for each in candidate.slices:
            slices[each.name][candidate.label] = each
    return page(
        request,
        "gate/compare.html",
        comparison=comparison,
        run_ids=run,
        slices=slices,
        part=part,
        rows=rows,
        differing=sum(row.differs for row in grid),
        openings=case_openings(caller, [row.case_id for row in rows]),
        tones=TONES,
        wording=formatting,
        digits=digits,
        counted=counted,
    )


def _picking(request: Request, caller: Caller, snapshot: str, picked: list[str]) -> Response:
    """The runs that have a set and a policy in common with another, without their verdicts."""
    context, groups = caller.context, defaultdict(list)
    snapshot_id = resolve_set(context.store, snapshot).snapshot_id if snapshot else None
    for run in judged_runs(context.store, snapshot_id):
        name = "A blind candidate" if is_blind(context, run) else run.manifest.name("candidate")
        groups[set_of(run), run.manifest.policy_hash].append((run, name))
    choices = newest_choices(context.store, snapshot_id)[:_CHOICES_SHOWN]
    return page(
        request,
        "gate/pick.html",
        groups=[group[:MOST_CANDIDATES] for group in groups.values() if len(group) > 1],
        alone=sum(len(group) == 1 for group in groups.values()),
        snapshot_id=snapshot_id,
        picked=picked,
        choices=[shown_choice(caller, row) for row in choices],
    )


@router.post("")
def choice_form(wanted: Annotated[NewChoice, Form()], caller: Releaser) -> Response:
    choose(caller, wanted)
    return see_other(f"/runs/compare?{urlencode({'run': wanted.run_ids}, doseq=True)}")
