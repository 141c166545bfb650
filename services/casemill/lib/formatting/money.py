"""Costs, which run from a millionth of a dollar to thousands."""

from decimal import Decimal


def digits(amount: float, count: int = 4) -> str:
    """So many that matter, and no exponent."""
    return format(Decimal(f"{amount:.{count}g}"), ",f")


def dollars(amount: float | None) -> str:
    """Cents, or three digits of a smaller amount."""
    if amount is None:
        return "–"
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${digits(amount, 3)}"
