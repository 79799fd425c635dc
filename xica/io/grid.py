"""Delimited text as a grid of numbers and words. NumPy parses plain numbers, and the csv module the rest."""

import collections
import contextlib
import csv
import dataclasses
import functools
import itertools
import re
from collections.abc import Iterator

import numpy as np

from .._core.interfaces import Array
from .dialect import COMMENT, Dialect, csv_reader, sniff, split_line
from .numerals import is_number, number_reader
from .recorders import HEADER_LINES, plain_header

_SNIFFED_LINES = 100
_BLOCK_CELLS, _FIRST_BLOCK_LINES, _COLUMN_GROUPS = 2**17, 32, 64
_MISSING = re.compile(r"|[-+]?(nan|inf|infinity)|n/?a|<na>|null|none|[-.?]|#[A-Z/0]+[!?]|#n/a", re.IGNORECASE)
_POINT_FOR_COMMA = str.maketrans(",.", ".?")
_TYPESET = str.maketrans("\u2212", "-", "\u00a0\u202f")  # A minus sign, and spaces between thousands.
_TYPESET |= {0xFEE0 + sign: sign for sign in b"0123456789.+-"}  # Their full-width forms


@dataclasses.dataclass
class Grid:
    numbers: Array
    """(rows, columns), with NaN where a cell holds no number."""
    codes: Array
    """Each cell's index in `words`, which is 0 for a number or an empty cell."""
    is_text: Array
    """Which cells hold a word, other than one for a missing value."""
    widths: Array
    """How many cells each row has."""
    lines: Array
    """Each row's number in the file: that of its line, or once transposed, of its column."""
    words: list[str]
    is_spaced: bool = False
    """Whether spaces are the delimiter, so that a title has as many cells as words."""
    unit: str = "line"

    @functools.cached_property
    def numeric_columns(self) -> Array:
        """Those with at least half as many numbers as the fullest."""
        counts = np.isfinite(self.numbers).sum(axis=0)
        return np.flatnonzero(2 * counts >= counts.max())

    @property
    def is_filled(self) -> Array:
        return np.isfinite(self.numbers) | (self.codes > 0)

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
    """Blank lines are left out. A comment becomes a row of words."""
    lines = (text if text.isascii() else text.translate(_TYPESET)).splitlines()
    del text
    lines[:HEADER_LINES] = plain_header(lines[:HEADER_LINES])
    kept = np.flatnonzero([not (line.isspace() or line == "") for line in lines])
    picked = kept[np.linspace(0, len(kept) - 1, min(_SNIFFED_LINES, len(kept)), dtype=int)]
    delimiter, _, width = dialect = sniff({i + 1: lines[i] for i in picked}, decimal)
    if delimiter == "\t":  # Then a line of tabs is a row.
        kept = np.flatnonzero([line.strip(" ") != "" for line in lines])
    lines = [lines[i] for i in kept.tolist()]
    if width * len(lines) > 20 * sum(map(len, lines)) + 2**20:  # The grid would dwarf the file.
        raise ValueError(f"its lines are too unequal for a table: some have {width:,} cells.")

    parser, step = _Parser(dialect), _BLOCK_CELLS // width + 1
    # NumPy cannot parse the block with the header, so the first block is short.
    edges = itertools.pairwise([0, *range(min(_FIRST_BLOCK_LINES, step), len(lines), step), len(lines)])
    blocks = [parser.block(lines[start:stop], kept[start:stop] + 1) for start, stop in edges]
    lines.clear()
    numbers, codes, widths, line_numbers = zip(*blocks, strict=True)
    words, codes = list(parser.codes), _stack(codes, 0)
    is_text = np.array([not _MISSING.fullmatch(word) for word in words])[codes]
    by_row = np.hstack(widths), np.hstack(line_numbers)
    return Grid(_stack(numbers, np.nan), codes, is_text, *by_row, words, is_spaced=delimiter == " ")


def _stack(blocks: tuple[Array, ...], fill: float) -> Array:
    """One below the other, with the narrower ones filled up."""
    shape = sum(map(len, blocks)), max(block.shape[1] for block in blocks)
    whole, start = np.full(shape, fill, blocks[0].dtype), 0
    for block in blocks:
        whole[start : (start := start + len(block)), : block.shape[1]] = block
    return whole


class _Parser:
    def __init__(self, dialect: Dialect) -> None:
        self._delimiter, self._decimal, width = dialect
        self._most_columns, self._to_number = 2 * width + 16, number_reader(dialect.decimal)
        self.codes: dict[str, int] = collections.defaultdict(itertools.count(1).__next__, {"": 0})

    def block(self, lines: list[str], line_numbers: Array) -> tuple[Array, Array, Array, Array]:
        """The numbers, codes, widths and line numbers of its rows."""
        with contextlib.suppress(ValueError):
            text = lines if self._decimal == "." else [line.translate(_POINT_FOR_COMMA) for line in lines]
            plain = np.loadtxt(text, delimiter=self._delimiter.strip(" ") or None, comments=None, ndmin=2)
            if np.isfinite(plain).all() and len(plain) == len(lines):
                widths = np.full(len(plain), plain.shape[1])
                return plain, np.zeros(plain.shape, np.int32), widths, line_numbers
        comments = [COMMENT.match(line) for line in lines]
        lines = [
            line[comment.end() :].replace('"', "").lstrip(" ") if comment else line
            for line, comment in zip(lines, comments, strict=True)
        ]
        starts, rows = map(list, zip(*self._rows(lines, line_numbers), strict=True))
        columns = itertools.zip_longest(*(row[: self._most_columns] or [""] for row in rows), fillvalue="")
        cells = np.array(list(columns), object).T
        groups = np.array_split(cells, min(cells.shape[1], _COLUMN_GROUPS), axis=1)
        numbers, codes = np.hstack(list(map(self._numbers, groups))), np.zeros(cells.shape, np.int32)
        is_word = ~np.isfinite(numbers) | np.array([[bool(comments[start])] for start in starts])
        numbers[is_word] = np.nan
        codes[is_word] = [self.codes[cell.strip()] for cell in cells[is_word]]
        return numbers, codes, np.array(list(map(len, rows))), line_numbers[starts]

    def _rows(self, lines: list[str], line_numbers: Array) -> Iterator[tuple[int, list[str]]]:
        """Each with the index of its first line. A quoted cell may span lines, but must swallow no sample."""
        reader, start = csv_reader(lines, self._delimiter), 0
        try:
            for row in reader:
                for line in lines[start + 1 : reader.line_num]:
                    if '"' not in line and any(map(is_number, split_line(line, self._delimiter))):
                        raise csv.Error
                yield start, row
                start = reader.line_num
        except csv.Error:
            number = line_numbers[start]
            raise ValueError(f"line {number} opens a quotation mark and does not close it.") from None

    def _numbers(self, cells: Array) -> Array:
        """Of a few columns. Where none holds text, plain `float` is the faster way."""
        with contextlib.suppress(ValueError):
            if self._decimal == ".":
                numbers = [float(cell) if cell and "_" not in cell else np.nan for cell in cells.flat]
                return np.reshape(numbers, cells.shape)
        return np.reshape(list(map(self._to_number, cells.flat)), cells.shape)
