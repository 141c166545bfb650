"""Figures as the reports write them."""

from casemill_contracts.report import Paired, Rate


def count(number: float, noun: str) -> str:
    return f"{amount(number)} {noun}{'' if number == 1 else 's'}"


def amount(number: float) -> str:
    return f"{number:,.0f}" if number % 1 == 0 else f"{number:,.1f}"


def percent(share: float) -> str:
    return f"{round(share * 100, 2):g}%"


def points(difference: float) -> str:
    return f"{round(difference * 100, 2) + 0.0:+g}" if difference else "0"


def fraction(rate: Rate) -> str:
    return f"{amount(rate.passed)} of {rate.n:,}"


def rate_text(rate: Rate | None) -> str:
    return f"{rate.rate:.1%} ({rate.low:.1%} to {rate.high:.1%})" if rate else "–"


def difference_text(pair: Paired | None) -> str:
    return f"{points(pair.difference)} points ({points(pair.low)} to {points(pair.high)})" if pair else "–"


def some_of(names: list[str]) -> str:
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return ", ".join(names[:3]) + more
