"""Numbers in text, with a point or a comma before the decimals and the other between thousands."""

import math
import re
from collections.abc import Callable

NUMBER_LIKE = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+") for mark in ".,"}


def decimal_mark(numbers: list[tuple[int, int, str]]) -> str:
    """From the line, the column and the text of some numbers."""
    for _, _, cell in numbers:
        mark = max(".,", key=cell.rfind)
        if mark in cell and not _GROUPED[mark].fullmatch(cell):
            return mark
    with_whole_numbers = {i for _, i, cell in numbers if cell.lstrip("+-").isdecimal()}
    for line, i, cell in numbers:
        if "," in cell or ("." in cell and i in with_whole_numbers):
            raise ValueError(f"{cell!r} on line {line} may have decimals or thousands. Pass --decimal . or ,")
    return "."


def number_reader(decimal: str) -> Callable[[str], float]:
    """It gives NaN for anything but a number."""
    thousands = "," if decimal == "." else "."

    def to_number(cell: str) -> float:
        if thousands in cell and not _GROUPED[thousands].fullmatch(cell.partition(decimal)[0]):
            return math.nan
        try:
            return float(cell.replace(thousands, "").replace(decimal, "."))
        except ValueError:
            return math.nan

    return to_number
