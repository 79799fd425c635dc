"""Lines of the report that say what was left out of a file."""

from collections.abc import Sequence

import numpy as np

from .._core.interfaces import Array

_MOST_RANGES = 20


def left_out(names: Sequence[str], reasons: Array) -> list[str]:
    """A line of the report for each reason."""
    groups: dict[str, list[str]] = {}
    for name, reason in zip(names, reasons, strict=True):
        groups.setdefault(reason, []).append(repr(name))
    return [f"{', '.join(group)}: {reason}" for reason, group in groups.items() if reason]


def as_ranges(numbers: Array) -> str:
    """Rising whole numbers, as in "1-4, 9"."""
    firsts, lasts = numbers[np.diff(numbers, prepend=-2) > 1], numbers[np.diff(numbers, append=np.inf) > 1]
    shsame = (f"{a}" if a == b else f"{a}-{b}" for a, b in zip(firsts[:_MOST_RANGES], lasts, strict=False))
    return ", ".join(shsame) + (f" and more up to {lasts[-1]}" if len(firsts) > _MOST_RANGES else "")
