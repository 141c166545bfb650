"""Changes in words: points for a rate, whose unit is `share`, and per cent for any amount."""

from casemill.lib.formatting.money import digits
from casemill.lib.formatting.shares import percent


def margin_words(size: float, unit: str) -> str:
    number = f"{round(size * 100, 2):g}"
    return f"{number} point{'s' * (number != '1')}" if unit == "share" else f"{number}%"


def changes_words(unit: str, between: str, *changes: float) -> str:
    sign, word = ("", " points") if unit == "share" else ("%", "")
    return between.join(f"{change * 100:+z,.1f}{sign}" for change in changes) + word


def level_words(level: float | None, unit: str) -> str:
    if level is None:
        return "–"
    if unit == "share":
        return percent(level)
    return f"{level:,.0f}" if abs(level) >= 100 else digits(level, 3)


def difference_words(unit: str, between: str, *differences: float) -> str:
    """In the signal's own unit, where `changes_words` takes shares of an amount."""
    if unit == "share":
        return changes_words(unit, between, *differences)
    return between.join("+" * (each > 0) + level_words(each, unit) for each in differences)
