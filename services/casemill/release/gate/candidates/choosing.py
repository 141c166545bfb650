"""Recording a choice. A later one takes its place, and neither is ever changed."""

from casemill.lib.errors import BadInput, Conflict
from casemill.lib.ids import derive_id
from casemill.platform.stage import Context, Outcome
from casemill.platform.web.auth import Caller
from casemill.release.gate.candidates.comparing import Lineup
from casemill.release.gate.candidates.ranking import by_cost, why_behind
from casemill.release.gate.candidates.tables import ChoiceRow
from casemill.release.replay.public import RUNS
from casemill_contracts.api.candidates import NONE, ChoiceEntrant, ComparedCandidate, NewChoice

_BY_JUDGEMENT = "Its figures were no worse. See the reason for the choice."


def choose(caller: Caller, wanted: NewChoice) -> ChoiceRow:
    context = caller.context
    reason = context.redactor.text(wanted.reason)
    with context.lock("choices"):
        lineup = Lineup(caller, wanted)
        winner = _meant(context, lineup, wanted.chosen)
        chosen = winner.label if winner else NONE
        for last in lineup.choices[:1]:
            is_repeat = (last.chosen, last.reason, last.by) == (chosen, reason, caller.name)
            if is_repeat and wanted.revision in (None, last.revision):
                return last
        if wanted.revision not in (None, lineup.revision):
            raise Conflict("The comparison has changed since you opened it. Look at it again.")
        if winner and winner.vetoes:
            raise Conflict(f"{chosen} is ruled out, and cannot be chosen. {winner.vetoes[0]}")
        number, priced = len(lineup.choices) + 1, by_cost(lineup.candidates)
        row = ChoiceRow(
            choice_id=derive_id("cho", lineup.comparison_id, number),
            comparison_id=lineup.comparison_id,
            number=number,
            revision=lineup.revision,
            snapshot_id=lineup.manifest.source.snapshot_id,
            chosen=chosen,
            candidates=tuple(
                ChoiceEntrant(
                    label=each.label,
                    **lineup.identity(each.label),
                    verdict=each.verdict,
                    why_lost="" if each is winner else why_behind(each, winner, priced) or _BY_JUDGEMENT,
                )
                for each in lineup.candidates
            ),
            reason=reason,
            blind=lineup.blind,
            by=caller.name,
            at=context.now(),
        )
        caller.audit("candidate.choose", [row.choice_id])
        context.pipeline.commit("gate.choose", Outcome(rows=[row]))
    return row


def _meant(context: Context, lineup: Lineup, chosen: str) -> ComparedCandidate | None:
    """A blind comparison knows its candidates only by letter, or a refusal would tell which is which."""
    if chosen.lower() == NONE:
        return None
    found = [each for each in lineup.candidates if chosen in (each.run_id, each.candidate)]
    found += [each for each in lineup.candidates if chosen.upper() == each.label and each not in found]
    if not found:
        run_id = RUNS.full_id(context.store, chosen)
        found = [each for each in lineup.candidates if each.run_id == run_id]
    if len(found) != 1:
        ways = ", ".join(each.run_id or each.label for each in lineup.candidates)
        problem = "That could mean several candidates" if found else "That is not one of the candidates"
        raise BadInput(f"{problem}. Choose one of {ways}, or {NONE}.")
    return found[0]
