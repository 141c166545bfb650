"""Changes in words: points for a rate, whose unit is `share`, and per cent for any amount."""


def margin_words(size: float, unit: str) -> str:
    number = f"{round(size * 100, 2):g}"
    return f"{number} point{'s' * (number != '1')}" if unit == "share" else f"{number}%"


def change_words(change: float, unit: str) -> str:
    return f"{change * 100:+,.1f}{' points' if unit == 'share' else '%'}"
