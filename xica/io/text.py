"""Text files in any common encoding, and their rows of cells."""

import contextlib
import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .._core.interfaces import Array

DELIMITERS = ("\t", ";", ",", "|", " ")
_COMMON_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_OTHER_ENCODINGS = ["utf_32", "cp932", "gb18030", "cp949", "cp1250", "cp1251", "mac_roman"]
_MOST_SPANS = 20
_FORMULA = re.compile(r"\s*[-+=@]")

Row = tuple[int, list[str]]
"""A line's number, and its cells."""


def read_text(path: Path) -> str:
    content = path.read_bytes()
    with contextlib.suppress(UnicodeDecodeError):  # Detection takes some valid UTF-8 for Windows-1252.
        if b"\0" not in content[:100]:
            return content.decode("utf-8-sig")
    from charset_normalizer import from_bytes

    for encodings in (_COMMON_ENCODINGS, _OTHER_ENCODINGS):
        if (best := from_bytes(content, cp_isolation=encodings, threshold=1).best()) is not None:
            return str(best)
    raise ValueError(f"{path.name} is not text in a known encoding. Save it as UTF-8.")


def split_rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """Without empty rows, or empty cells at the end."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield reader.line_num, cells


def spans(numbers: Array) -> str:
    """Rising whole numbers, as in "1-4, 9"."""
    firsts, lasts = numbers[np.diff(numbers, prepend=-2) > 1], numbers[np.diff(numbers, append=np.inf) > 1]
    shown = (f"{a}" if a == b else f"{a}-{b}" for a, b in zip(firsts[:_MOST_SPANS], lasts, strict=False))
    return ", ".join(shown) + (f" and more up to {lasts[-1]}" if len(firsts) > _MOST_SPANS else "")


def as_text(name: str) -> str:
    """For a cell of a CSV file, which a spreadsheet must not take for a formula."""
    return f"'{name}" if _FORMULA.match(name) else name


def write_frame(path: Path, frame: Any) -> None:
    """A DataFrame as CSV, with its labels kept as text."""
    labels = frame.select_dtypes(exclude=["number", "bool"])
    frame = frame.assign(**{name: labels[name].astype(str).map(as_text) for name in labels})
    frame.rename(columns=as_text).to_csv(path, index=False)
