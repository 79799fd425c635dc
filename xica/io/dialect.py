"""The delimiter and the decimal mark of a table.

`csv.Sniffer` would not do: it is misled by titles, and takes a decimal comma for a delimiter.
"""

import csv
import itertools
import re
from typing import Any, NamedTuple

import numpy as np

from .numerals import decimal_mark, is_number

DELIMITERS = ("\t", ";", ",", "|", " ")
COMMENT = re.compile(r"\s*(#(?![A-Z/0]+[!?]?([,;|\s]|$))|%|//)+")  # But not a spreadsheet's #DIV/0!
_SNIFFED_CHARACTERS = 2000  # Of each line


class Dialect(NamedTuple):
    delimiter: str
    decimal: str
    width: int
    """About how many cells a row has."""


def csv_reader(lines: list[str], delimiter: str) -> Any:
    """A space as the delimiter stands for any run of spaces and tabs."""
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def split_line(line: str, delimiter: str) -> list[str]:
    return next(csv_reader([line], delimiter), [])


def sniff(lines: dict[int, str], decimal: str | None) -> Dialect:
    """From some of a file's lines, by their numbers. `decimal` is the user's choice, if any."""
    lines = {number: line for number, line in lines.items() if not COMMENT.match(line)}
    delimiter, rows = _best_split(lines, decimal)
    counts = {line: sum(map(is_number, cells)) for line, cells in rows.items()}
    if not any(counts.values()):
        raise ValueError("found no table of numbers.")
    # Titles and remarks hold few numbers, and are left out. The median is weighted by the counts.
    usual = np.median(np.repeat(list(counts.values()), list(counts.values())))
    rows = {line: cells for line, cells in rows.items() if 2 * counts[line] > usual}
    numbers = [(line, i, cell) for line in rows for i, cell in enumerate(rows[line]) if is_number(cell)]
    if delimiter == "," and not any("," in cell for _, _, cell in numbers):
        decimal = decimal or "."
    width = max(len(split_line(lines[line], delimiter)) for line in list(rows)[:: len(rows) // 8 + 1])
    return Dialect(delimiter, decimal or decimal_mark(numbers), width)


def _best_split(lines: dict[int, str], decimal: str | None) -> tuple[str, dict[int, list[str]]]:
    """The delimiter that gives the most numbers, and the first cells of each line."""
    text = "".join(line[:_SNIFFED_CHARACTERS] for line in lines.values())
    marks = [mark for mark in DELIMITERS if mark in text and (mark != decimal or '"' in text)] or [";"]
    splits = {mark: {n: _first_cells(line, mark) for n, line in lines.items()} for mark in marks}
    scores = dict.fromkeys(marks, 0)
    for mark in marks if len(marks) > 1 else []:
        scores[mark] = sum(map(_cell_score, itertools.chain(*splits[mark].values())))
    if any(scores[mark] > 1.5 * len(lines) for mark in marks if mark != " "):
        scores.pop(" ", None)  # Spaces would also find the numbers in dates and labels.
    delimiter = max(scores, key=scores.__getitem__)
    return delimiter, splits[delimiter]


def _first_cells(line: str, delimiter: str) -> list[str]:
    cells = [cell.strip() for cell in split_line(line[:_SNIFFED_CHARACTERS], delimiter)]
    return cells[:-1] if len(line) > _SNIFFED_CHARACTERS else cells


def _cell_score(cell: str) -> int:
    """A cell of several numbers, such as "5;2" from "1,5;2,5", speaks against the delimiter."""
    if is_number(cell):
        return 1
    pieces = re.split(r"[\t;| ]+", cell)
    return -2 if len(pieces) > 1 and all(map(is_number, filter(None, pieces))) else 0
