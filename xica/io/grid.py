"""Delimited text as a grid of numbers and words. NumPy parses plain numbers, and the csv module the rest."""

import collections
import contextlib
import csv
import dataclasses
import functools
import itertools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._core.interfaces import Array
from .numerals import decimal_mark, is_number, number_reader
from .recorders import HEADER_LINES, plain_header
from .text import DELIMITERS

_LINES_TO_JUDGE_BY, _CHARACTERS_TO_JUDGE_BY = 100, 2000
_BLOCK_CELLS, _FIRST_BLOCK_LINES, _COLUMN_GROUPS = 2**17, 32, 64
_COMMENT = re.compile(r"\s*(#(?![A-Z/0]+[!?]?([,;|\s]|$))|%|//)+")  # But not a spreadsheet's #DIV/0!
_MISSING = re.compile(r"|[-+]?(nan|inf|infinity)|n/?a|<na>|null|none|[-.?]|#[A-Z/0]+[!?]|#n/a", re.IGNORECASE)
_POINT_FOR_COMMA = str.maketrans(",.", ".?")
_TYPESET = str.maketrans("\u2212", "-", "\u00a0\u202f")  # A minus sign, and spaces between thousands.
_TYPESET |= {0xFEE0 + sign: sign for sign in b"0123456789.+-"}  # Their full-width forms


@dataclasses.dataclass
class Grid:
    numbers: Array
    """(rows, columns), with NaN where a cell holds no number."""
    codes: Array
    """Each cell's place in `words`, which is 0 for a number or an empty cell."""
    is_text: Array
    """Which cells hold a word, other than one for a missing value."""
    widths: Array
    """How many cells each row has."""
    lines: Array
    """Each row's place in the file, in `unit`s."""
    words: list[str]
    is_spaced: bool = False
    """Whether spaces split it, so that any sentence has cells."""
    unit: str = "line"

    @functools.cached_property
    def numeric_columns(self) -> Array:
        counts = np.isfinite(self.numbers).sum(axis=0)
        return np.flatnonzero(2 * counts >= counts.max())

    def cell(self, row: int, column: int) -> str:
        number = self.numbers[row, column]
        return self.words[self.codes[row, column]] if np.isnan(number) else f"{number:.15g}"

    def place(self, row: int) -> str:
        return f"{self.unit} {self.lines[row]}"

    def rows(self, rows: slice | Array) -> "Grid":
        names = ("numbers", "codes", "is_text", "widths", "lines")
        return dataclasses.replace(self, **{name: getattr(self, name)[rows] for name in names})

    def transposed(self) -> "Grid":
        height, width = self.numbers.shape
        widths, places = np.full(width, height), 1 + np.arange(width)
        return Grid(self.numbers.T, self.codes.T, self.is_text.T, widths, places, self.words, unit="column")


def parse(text: str, decimal: str | None) -> Grid:
    """Blank lines are left out. A comment is a row of words."""
    lines = (text if text.isascii() else text.translate(_TYPESET)).splitlines()
    del text
    lines[:HEADER_LINES] = plain_header(lines[:HEADER_LINES])
    places = np.flatnonzero([not (line.isspace() or line == "") for line in lines])
    picked = places[np.linspace(0, len(places) - 1, min(_LINES_TO_JUDGE_BY, len(places)), dtype=int)]
    delimiter, decimal, width = _dialect({i + 1: lines[i] for i in picked}, decimal)
    if delimiter == "\t":  # Then a line of tabs is a row.
        places = np.flatnonzero([line.strip(" ") != "" for line in lines])
    lines = [lines[i] for i in places.tolist()]
    if width * len(lines) > 20 * sum(map(len, lines)) + 2**20:
        raise ValueError(f"its lines are too unequal for a table: some have {width:,} cells.")

    parser, step = _Parser(delimiter, decimal, 2 * width + 16), _BLOCK_CELLS // width + 1
    # A header makes its block slow, so the first is short.
    edges = itertools.pairwise([0, *range(min(_FIRST_BLOCK_LINES, step), len(lines), step), len(lines)])
    values, parts, widths, starts = zip(
        *(parser.block(lines[a:b], places[a:b] + 1) for a, b in edges), strict=True
    )
    lines.clear()
    words, codes = list(parser.codes), _stack(parts, 0)
    is_text = np.array([not _MISSING.fullmatch(word) for word in words])[codes]
    return Grid(
        _stack(values, np.nan), codes, is_text, np.hstack(widths), np.hstack(starts), words, delimiter == " "
    )


def _dialect(sample: dict[int, str], decimal: str | None) -> tuple[str, str, int]:
    """The delimiter, the decimal mark and about how many cells a row has, from some numbered lines."""
    sample = {number: line for number, line in sample.items() if not _COMMENT.match(line)}
    delimiter, rows = _find_delimiter(sample, decimal)
    counts = {line: sum(map(is_number, cells)) for line, cells in rows.items()}
    if not any(counts.values()):
        raise ValueError("found no table of numbers.")
    # The numbers in titles and remarks must have no say.
    usual = np.median(np.repeat(list(counts.values()), list(counts.values())))
    rows = {line: cells for line, cells in rows.items() if 2 * counts[line] > usual}
    numbers = [(line, i, cell) for line in rows for i, cell in enumerate(rows[line]) if is_number(cell)]
    if delimiter == "," and not any("," in cell for _, _, cell in numbers):
        decimal = decimal or "."
    width = max(len(_cells(sample[line], delimiter)) for line in list(rows)[:: len(rows) // 8 + 1])
    return delimiter, decimal or decimal_mark(numbers), width


def _find_delimiter(sample: dict[int, str], decimal: str | None) -> tuple[str, dict[int, list[str]]]:
    """The wrong one leaves few numbers, or cuts them into pieces that hold the right one."""
    most = _CHARACTERS_TO_JUDGE_BY
    start = "".join(line[:most] for line in sample.values())
    marks = [mark for mark in DELIMITERS if mark in start and (mark != decimal or '"' in start)]
    splits = {
        mark: {
            number: [cell.strip() for cell in _cells(line[:most], mark)[: -1 if len(line) > most else None]]
            for number, line in sample.items()
        }
        for mark in marks or [";"]
    }

    def fit(mark: str) -> int:
        cells = itertools.chain.from_iterable(splits[mark].values())
        return sum(is_number(cell) or -2 * _is_numbers(cell) for cell in cells)

    fits = {mark: fit(mark) if len(splits) > 1 else 0 for mark in splits}
    if any(fits[mark] > 1.5 * len(sample) for mark in fits if mark != " "):
        fits.pop(" ", None)  # Spaces would also find the numbers in dates and labels.
    delimiter = max(fits, key=fits.__getitem__)
    return delimiter, splits[delimiter]


def _is_numbers(cell: str) -> bool:
    return len(pieces := re.split(r"[\t;| ]+", cell)) > 1 and all(is_number(own) for own in pieces if own)


def _cells(line: str, delimiter: str) -> list[str]:
    return next(_reader([line], delimiter), [])


def _reader(lines: list[str], delimiter: str) -> Any:
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _stack(blocks: tuple[Array, ...], fill: float) -> Array:
    shape = sum(map(len, blocks)), max(block.shape[1] for block in blocks)
    whole, start = np.full(shape, fill, blocks[0].dtype), 0
    for block in blocks:
        whole[start : (start := start + len(block)), : block.shape[1]] = block
    return whole


class _Parser:
    def __init__(self, delimiter: str, decimal: str, most_columns: int) -> None:
        self._delimiter, self._decimal, self._most_columns = delimiter, decimal, most_columns
        self._to_number = number_reader(decimal)
        self.codes: dict[str, int] = collections.defaultdict(itertools.count().__next__)
        self.codes[""]

    def block(self, lines: list[str], places: Array) -> tuple[Array, Array, Array, Array]:
        """The numbers, codes, widths and line numbers of its rows."""
        with contextlib.suppress(ValueError):
            text = lines if self._decimal == "." else [line.translate(_POINT_FOR_COMMA) for line in lines]
            plain = np.loadtxt(text, delimiter=self._delimiter.strip(" ") or None, comments=None, ndmin=2)
            if np.isfinite(plain).all() and len(plain) == len(lines):
                return plain, np.zeros(plain.shape, np.int32), np.full(len(plain), plain.shape[1]), places
        marks = [_COMMENT.match(line) for line in lines]
        lines = [
            line[mark.end() :].replace('"', "").lstrip(" ") if mark else line
            for line, mark in zip(lines, marks, strict=True)
        ]
        starts, rows = map(list, zip(*self._rows(lines, places), strict=True))
        columns = itertools.zip_longest(*(row[: self._most_columns] or [""] for row in rows), fillvalue="")
        cells = np.array(list(columns), object).T
        groups = np.array_split(cells, min(cells.shape[1], _COLUMN_GROUPS), axis=1)
        numbers, codes = np.hstack(list(map(self._numbers, groups))), np.zeros(cells.shape, np.int32)
        is_word = ~np.isfinite(numbers) | np.array([[bool(marks[start])] for start in starts])
        numbers[is_word] = np.nan
        codes[is_word] = [self.codes[cell.strip()] for cell in cells[is_word]]
        return numbers, codes, np.array(list(map(len, rows))), places[starts]

    def _rows(self, lines: list[str], places: Array) -> Iterator[tuple[int, list[str]]]:
        """With the line that each starts on. A cell in quotation marks may go on, but not over samples."""
        reader, start = _reader(lines, self._delimiter), 0
        try:
            for row in reader:
                for line in lines[start + 1 : reader.line_num]:
                    if '"' not in line and any(map(is_number, _cells(line, self._delimiter))):
                        raise csv.Error
                yield start, row
                start = reader.line_num
        except csv.Error:
            raise ValueError(f"line {places[start]} opens a quotation mark and does not close it.") from None

    def _numbers(self, cells: Array) -> Array:
        with contextlib.suppress(ValueError):
            if self._decimal == ".":
                numbers = [float(cell) if cell and "_" not in cell else np.nan for cell in cells.flat]
                return np.reshape(numbers, cells.shape)
        return np.reshape(list(map(self._to_number, cells.flat)), cells.shape)
