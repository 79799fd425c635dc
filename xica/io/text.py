"""Text files in any common encoding, and their rows of cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

DELIMITERS = ("\t", ";", ",", "|", " ")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_FORMULA = re.compile(r"\s*[-+=@]")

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


def as_text(name: str) -> str:
    """For a cell of a CSV file, which a spreadsheet must not take for a formula."""
    return f"'{name}" if _FORMULA.match(name) else name


def write_frame(path: Path, frame: Any) -> None:
    """A DataFrame as CSV, with its labels kept as text."""
    labels = frame.select_dtypes(exclude=["number", "bool"])
    frame = frame.assign(**{name: labels[name].astype(str).map(as_text) for name in labels})
    frame.rename(columns=as_text).to_csv(path, index=False)
