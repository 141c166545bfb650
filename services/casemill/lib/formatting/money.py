"""Costs, which run from a millionth of a dollar to thousands."""

from decimal import Decimal


def dollars(amount: float | None) -> str:
    """Cents, or three digits of a smaller amount."""
    if amount is None:
        return "–"
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${Decimal(f'{amount:.3g}'):f}"
