"""`casemill runs compare` and `casemill runs choices`."""

from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli.common import AsJson, connect, fields_of, print_json, print_rows, print_table, say, tell
from casemill.lib.errors import BadInput
from casemill.lib.formatting.changes import changes_words, level_words
from casemill.lib.formatting.money import digits
from casemill.lib.formatting.shares import percent

if TYPE_CHECKING:
    from casemill_contracts.api.candidates import CandidateChoice, CandidateComparison, Entrant
    from casemill_contracts.report import Rate

candidates = typer.Typer()


@candidates.command()
def compare(
    run_ids: Annotated[
        list[str], typer.Argument(help="Runs that share a snapshot and a policy.", metavar="RUN_ID...")
    ],
    blind: Annotated[
        bool, typer.Option("--blind", help="Show letters instead of names until a candidate is chosen.")
    ] = False,
    cases: Annotated[
        bool, typer.Option("--cases", help="Show each candidate's result on each case instead.")
    ] = False,
    choose: Annotated[
        str | None,
        typer.Option(help="Record the choice: a letter, name or run id, or none.", metavar="CANDIDATE"),
    ] = None,
    reason: Annotated[str | None, typer.Option(help="The reason for --choose.")] = None,
    as_json: AsJson = False,
) -> None:
    """Compare several candidates on the same cases, and record which one you choose.

    A candidate that breaks a rule of the policy is ruled out, however cheap it is. The intervals are widened
    for the number of candidates, and a PASS must still hold.
    """
    from casemill_contracts.api.candidates import MOST_CANDIDATES, Contenders, NewChoice

    if not 2 <= len(run_ids) <= MOST_CANDIDATES:
        raise BadInput(f"Give from 2 to {MOST_CANDIDATES} runs. `casemill runs list` shows them.")
    if (choose is None) != (reason is None):
        raise BadInput("--choose and --reason go together.")
    with connect() as client:
        wanted = Contenders(run_ids=run_ids, blind=blind)
        if choose is not None:
            client.candidates.choose(NewChoice(**dict(wanted), chosen=choose, reason=reason))
        comparison = client.candidates.compare(wanted)
        if cases:
            print_rows(
                client.candidates.grid(wanted),
                lambda row: (
                    {"case_id": row.case_id}
                    | {
                        _name(each): "critical" if (cell := row.cells[each.label]).critical else cell.statuses
                        for each in comparison.candidates
                    }
                ),
                as_json=as_json,
                empty="The runs have no cases left.",
            )
        elif as_json:
            chosen = next((choice.chosen for choice in comparison.choices), None)
            shared = comparison.model_dump(include={"comparison_id", "alpha", "blind"})
            print_json(
                fields_of(each) | shared | {"chosen": chosen and chosen == each.label}
                for each in comparison.candidates
            )
        else:
            _print(comparison)
    for note in comparison.notes:
        tell(f"Note: {note}")


@candidates.command()
def choices(as_json: AsJson = False) -> None:
    """List the recorded choices among candidates, newest first."""
    with connect() as client:
        print_rows(
            client.candidates.choices(),
            lambda row: {
                "at": row.at,
                "chosen": _chosen(row),
                "among": [each.candidate for each in row.candidates],
                "by": row.by + ", blind" * row.blind,
                "reason": row.reason,
            },
            as_json=as_json,
            empty="No choice was recorded. `casemill runs compare RUN_ID... --choose` records one.",
        )


def _name(entrant: "Entrant") -> str:
    return f"{entrant.label}: {entrant.candidate}" if entrant.candidate else entrant.label


def _chosen(choice: "CandidateChoice") -> str:
    return _name(choice.winner) if choice.winner else "none"


def _rate(rate: "Rate | None") -> str | None:
    return f"{rate.passed}/{rate.n} ({percent(rate.low)} to {percent(rate.high)})" if rate else None


def _print(comparison: "CandidateComparison") -> None:
    entrants = comparison.candidates
    say(f"{len(entrants)} candidates on {comparison.set}, with intervals at {1 - comparison.alpha:.2%}.\n")
    print_table(
        {
            "candidate": _name(each),
            "verdict": each.verdict + ", not sound" * (not each.sound),
            "critical": each.critical,
            "passed": _rate(each.pass_rate),
            "against baseline": changes_words("share", " to ", each.paired.low, each.paired.high)
            if each.paired
            else None,
            "cost_per_correct": None if each.cost_per_correct is None else digits(each.cost_per_correct),
            "p95_latency_ms": level_words(each.p95_latency_ms, "amount"),
            "handoffs": None if each.handoff_rate is None else percent(each.handoff_rate),
        }
        | ({} if comparison.blind else {"run_id": each.run_id})
        for each in entrants
    )
    if cost := comparison.baseline_cost_per_correct:
        say(f"The baseline costs {digits(cost)} for each correct case.")
    rates = {_name(each): {part.name: part.candidate for part in each.slices} for each in entrants}
    if entrants[0].slices:
        say()
        print_table(
            {"slice": part.name} | {name: _rate(own.get(part.name)) for name, own in rates.items()}
            for part in entrants[0].slices
        )
    say(f"\nRecommended: {_name(entrants[0]) if entrants[0].recommended else 'none'}")
    for each in entrants:
        if each.behind:
            say(f"  Not {_name(each)}. {each.behind}")
    for choice in comparison.choices[:1]:
        when = f"{choice.at:%Y-%m-%d %H:%M} UTC"
        say(f"Chosen: {_chosen(choice)}, by {choice.by} at {when}{', blind' * choice.blind}. {choice.reason}")
        if choice.winner:
            say(f"To release it: casemill release add NAME --report {choice.winner.report_id} --reason TEXT")
    if not comparison.choices:
        say("To record a choice, add --choose CANDIDATE (or none) and --reason TEXT.")
