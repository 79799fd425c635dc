"""Text files in any common encoding, and their rows of cells."""

import csv
from collections.abc import Iterable, Iterator
from pathlib import Path

DELIMITERS = ("\t", ";", ",", "|", " ")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]

Row = tuple[int, list[str]]
"""A line's number, and its cells."""


def read_text(path: Path) -> str:
    import charset_normalizer

    return str(charset_normalizer.from_path(path, cp_isolation=_ENCODINGS, threshold=1).best() or "")


def split_rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """Without empty rows, or empty cells at the end."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield reader.line_num, cells
