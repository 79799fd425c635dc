"""Numbers in text, with a point or a comma before the decimals and the other between thousands."""

import collections
import math
import re
from collections.abc import Callable

_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{mark} ']\d{{3}})+") for mark in ".,"}
_NUMBER = re.compile(r"[-+]?(\d*[.,]?\d+|\d+\.|[1-9]\d{0,2}([., ']\d{3})+([.,]\d+)?)([eE][-+]?\d+)?")
DECORATED_NUMBER = re.compile(r"\W*\d[\d.,]*\W*")
"""A number with other signs, as in (1.5) or 12%."""


def is_number(cell: str) -> bool:
    """With either mark."""
    return len(cell) < 400 and _NUMBER.fullmatch(cell) is not None


def decimal_mark(numbers: list[tuple[int, int, str]]) -> str:
    """From the line, the column and the text of some numbers. Those such as 1,234 are ambiguous."""
    marked = ((max(".,", key=cell.rfind), cell) for _, _, cell in numbers)
    votes = collections.Counter(m for m, cell in marked if m in cell and not _GROUPED[m].fullmatch(cell))
    if votes:
        return max(votes, key=votes.__getitem__)
    with_whole_numbers = {i for _, i, cell in numbers if cell.lstrip("+-").isdecimal()}
    for line, i, cell in numbers:
        if "," in cell or ("." in cell and i in with_whole_numbers):
            raise ValueError(f"{cell!r} on line {line} may have decimals or thousands. Pass --decimal . or ,")
    return "."


def number_reader(decimal: str) -> Callable[[str], float]:
    """It gives NaN for anything but a number."""
    thousands = "," if decimal == "." else "."
    grouping = str.maketrans(decimal, ".", f"{thousands} '")

    def to_number(cell: str) -> float:
        if not cell or ":" in cell or "_" in cell:  # An exception is slow, and Python takes 1_2 for 12.
            return math.nan
        if thousands in cell or " " in cell or "'" in cell:
            if _GROUPED[thousands].fullmatch(cell.strip().partition(decimal)[0]):
                cell = cell.translate(grouping)
            elif thousands in cell:
                return math.nan
        try:
            return float(cell.replace(decimal, "."))
        except ValueError:
            return math.nan

    return to_number
