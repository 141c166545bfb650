"""Shares of a whole."""

_NOISE = 1e-12


def percent(share: float | None, digits: int = 1) -> str:
    """Only all is 100%, and only none is 0%."""
    if share is None:
        return "–"
    shown, least = f"{share:.{digits}%}", 10 ** -(digits + 2)
    if _NOISE < share < 1 - _NOISE and float(shown[:-1]) in (0, 100):
        return f"<{least:.{digits}%}" if share < 0.5 else f">{1 - least:.{digits}%}"
    return shown
