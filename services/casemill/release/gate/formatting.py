"""Figures as the reports write them."""

from casemill.lib.formatting import shares
from casemill.lib.formatting.counts import amount
from casemill.lib.formatting.measures import interval
from casemill_contracts.report import Paired, Rate


def percent(share: float) -> str:
    """To two decimals, without the zeros at the end."""
    return shares.percent(share, 2).removesuffix("%").rstrip("0").removesuffix(".") + "%"


def points(difference: float) -> str:
    return f"{round(difference * 100, 2) + 0.0:+g}" if difference else "0"


def fraction(rate: Rate) -> str:
    return f"{amount(rate.passed)} of {rate.n:,}"


def rate_text(rate: Rate | None) -> str:
    return interval(shares.percent, rate.rate, rate.low, rate.high) if rate else "–"


def difference_text(pair: Paired | None) -> str:
    return f"{points(pair.difference)} points ({points(pair.low)} to {points(pair.high)})" if pair else "–"
