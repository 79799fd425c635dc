"""Signals from delimited text, as people and spreadsheets save it."""

import array
import collections
import contextlib
import csv
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._core.interfaces import Array
from .numerals import NUMBER_LIKE, decimal_mark, number_reader
from .text import DELIMITERS, Row, read_text, split_rows

MAX_BYTES = 2**30
_LINES_TO_JUDGE_BY = 500
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]?$)")  # But not a spreadsheet's #DIV/0! or #N/A.
_TYPESET = str.maketrans("\u2212", "-", "\u00a0\u202f")  # A minus sign, and spaces between thousands.


class _Layout(NamedTuple):
    delimiter: str
    sample: list[Row]
    """The first rows of data."""
    typical: Row
    names: list[str]
    number_columns: list[int]
    text_columns: list[int]


def read_table(
    path: Path, decimal: str | None = None, skipped: Sequence[str] = ()
) -> tuple[Array, tuple[str, ...]]:
    """The channels, which lie along the table's longer side, and the names of the columns left out.

    Those hold text, or only ever rise, as times and row numbers do. `skipped` names others to ignore.
    """
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_BYTES >> 30} GiB for text. Save it as .npy.")
    lines = read_text(path).translate(_TYPESET).splitlines()
    try:
        layout = _find_layout(lines, {name.casefold() for name in skipped})
        values = _values(lines, layout, decimal or _decimal_mark(layout))
    except (csv.Error, ValueError) as error:
        raise ValueError(f"{path}: {error}") from error
    names = [layout.names[i] for i in layout.number_columns]
    if values.shape[1] > len(values):
        values, names = values.T, [f"row {number + 1}" for number in range(len(values))]
    is_axis = (np.diff(values, axis=0) >= 0).all(axis=0) & (values[-1] > values[0])
    texts = [i for i in layout.text_columns if any(cells[i : i + 1] != [""] for _, cells in layout.sample)]
    return values.T[~is_axis], (*(layout.names[i] for i in texts), *itertools.compress(names, is_axis))


def _find_layout(lines: list[str], skipped: set[str]) -> _Layout:
    samples = {mark: list(itertools.islice(_rows(lines, mark), _LINES_TO_JUDGE_BY)) for mark in DELIMITERS}
    delimiter = max(samples, key=lambda mark: _fit(samples[mark]))
    sample = samples[delimiter]
    patterns = collections.Counter(filter(None, (_number_columns(cells) for _, cells in sample)))
    columns = max(patterns, key=patterns.__getitem__, default=())
    start = next((i for i, (_, cells) in enumerate(sample) if _is_data(cells, columns)), len(sample))
    typical = [row for row in sample[start:] if _number_columns(row[1]) == columns]
    if not (columns and typical):
        raise ValueError("found no table of numbers.")
    names = _names(sample[:start], max(len(cells) for _, cells in typical), skipped)
    kept = [i for i, name in enumerate(names) if name.casefold() not in skipped]
    numbers, texts = [i for i in kept if i in columns], [i for i in kept if i not in columns]
    if not numbers:
        raise ValueError("--skip leaves no column of numbers.")
    return _Layout(delimiter, sample[start:], typical[0], names, numbers, texts)


def _names(above: list[Row], width: int, skipped: set[str]) -> list[str]:
    """A skipped name marks the header, which is wider than the data if the last column is mostly empty."""
    headers = (c for _, c in above if len(c) == width or not skipped.isdisjoint(map(str.casefold, c)))
    cells = next(headers, [])
    names = [name or f"column {i + 1}" for i, name in enumerate(cells + [""] * (width - len(cells)))]
    if unknown := skipped.difference(map(str.casefold, names)):
        raise ValueError(f"no column is named {min(unknown)!r}. They are {', '.join(map(repr, names))}.")
    return names


def _decimal_mark(layout: _Layout) -> str:
    columns = set(layout.number_columns)
    numbers = ((line, i, cells[i]) for line, cells in layout.sample for i in _number_columns(cells))
    return decimal_mark([(line, i, cell) for line, i, cell in numbers if i in columns])


def _values(lines: list[str], layout: _Layout, decimal: str) -> Array:
    if decimal == "." and (plain := _plain_values(lines, layout)) is not None:
        return plain
    to_number, values = number_reader(decimal), array.array("d")
    for line, cells in _data_rows(lines, layout):
        for i in layout.number_columns:
            if not math.isfinite(value := to_number(cells[i])):
                raise ValueError(
                    f"line {line} has {cells[i]!r} for {layout.names[i]!r}. Put a number there, or remove "
                    "the line."
                )
            values.append(value)
    return np.reshape(values, (-1, len(layout.number_columns)))


def _plain_values(lines: list[str], layout: _Layout) -> Array | None:
    """A clean table, several times faster. It declines any other."""
    with contextlib.suppress(ValueError):
        body = lines[layout.sample[0][0] - 1 :]
        values = np.loadtxt(body, delimiter=layout.delimiter.strip(" ") or None, comments=None, ndmin=2)
        if not layout.text_columns and values.shape[1] == len(layout.names) and np.isfinite(values).all():
            return values[:, layout.number_columns]
    return None


def _data_rows(lines: list[str], layout: _Layout) -> Iterator[Row]:
    """All of one width, and with no number where the others have text."""
    width, first_line, (typical_line, typical) = len(layout.names), layout.sample[0][0], layout.typical
    for line, cells in _rows(lines, layout.delimiter):
        if line < first_line or (len(cells) == 1 and not _number_columns(cells)):
            continue  # A header, or a remark such as "Exported on Monday".
        if len(cells) > width:
            raise ValueError(
                f"line {line} has {len(cells)} cells, and the others have {width}. Remove the rest, or name "
                "their columns with --skip."
            )
        cells += [""] * (width - len(cells))
        for i in layout.text_columns:
            if NUMBER_LIKE.fullmatch(cells[i]):
                raise ValueError(
                    f"column {i + 1} has a number on line {line}, but {''.join(typical[i : i + 1])!r} on "
                    f"line {typical_line}. Make all of its cells plain numbers, or pass "
                    f"--skip {layout.names[i]!r}."
                )
        yield line, cells


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    return (row for row in split_rows(lines, delimiter) if not _COMMENT.match(row[1][0]))


def _number_columns(cells: list[str]) -> tuple[int, ...]:
    return tuple(i for i, cell in enumerate(cells) if NUMBER_LIKE.fullmatch(cell))


def _fit(sample: list[Row]) -> int:
    """The wrong delimiter leaves few numbers, or cuts them into pieces that hold the right one."""
    cells = [cell for _, row in sample for cell in row]
    n_numbers = sum(1 for cell in cells if NUMBER_LIKE.fullmatch(cell))
    return n_numbers - 2 * sum(1 for cell in cells if re.search(r"\d\s*[\t;| ]\s*[-+]?\d", cell))


def _is_data(cells: list[str], columns: tuple[int, ...]) -> bool:
    """A first row with a gap is data, so that the gap is reported. Channels named 0, 1, 2 are a header."""
    numbers = [cells[i] for i in _number_columns(cells) if i in columns]
    is_numbering = any(numbers == [str(first + i) for i in range(len(numbers))] for first in (0, 1))
    return 2 * len(numbers) >= len(columns) and not is_numbering
