"""Where a grid's samples start, and what its columns are called."""

import re

import numpy as np

from .clocks import CLOCK_NAME, is_clock
from .grid import Grid
from .numerals import DECORATED_NUMBER

_MOST_HEADER_ROWS = 100
_UNIT = re.compile(r"|-|[\[(].*[\])]|[fpnuµμmk]?(V|s|T|g|Hz|S)|sec|%|°C|a\.u\.")


def find_header(grid: Grid) -> tuple[int, int | None, list[str]]:
    """The first row of the body; the header's row, if there is one; and its names, some perhaps empty."""
    counts = np.isfinite(grid.numbers[:, grid.numeric_columns]).sum(axis=1)
    is_setting = grid.is_text[:, 0] & (grid.is_text[:, 0].mean() < 0.5)  # As in "Gain, 1, 1, 1"
    # The search starts from the first row that has as many numbers as the median row.
    full_rows = np.flatnonzero((counts >= np.median(counts[counts >= min(counts.max(), 1)])) & ~is_setting)
    if len(full_rows) and _is_numeric_header(grid, int(full_rows[0])):
        full_rows = full_rows[1:]
    if not (len(full_rows) and counts.any()):
        raise ValueError("found no table of numbers.")
    first = int(full_rows[0])

    # Samples with gaps, and events, may come before the first full row.
    is_word = grid.is_text[:first, grid.numeric_columns]
    codes = grid.codes[:first, grid.numeric_columns][is_word]
    is_word[is_word.copy()] = [not DECORATED_NUMBER.fullmatch(grid.words[code]) for code in codes]
    has_text = is_word.any(axis=1)
    rows = {*np.flatnonzero(has_text)[-_MOST_HEADER_ROWS:].tolist(), *range(min(first, _MOST_HEADER_ROWS))}
    headers = {row: names for row in sorted(rows) if (names := _as_names(grid, row, first))}
    if not headers:
        is_title = has_text | (grid.widths[:first] <= grid.numeric_columns[-1])
        is_sample = ~is_title & (2 * counts[:first] >= len(grid.numeric_columns))
        first = int(np.flatnonzero(is_sample).min(initial=first))
        return int(np.flatnonzero(is_title[:first]).max(initial=-1)) + 1, None, []

    def n_names(row: int) -> int:
        """Distinct ones, other than units."""
        distinct = {headers[row][column] for column in grid.numeric_columns if column < len(headers[row])}
        return sum(not (_UNIT.fullmatch(name) or name.isdigit()) for name in distinct)

    # Of rows with equally many names the last wins, since titles come before the header.
    best = max(reversed(headers), key=n_names)
    start = max(headers) + 1
    # A dash is a missing value, but right below the names and with no time beside it, it is a missing unit.
    cells = [grid.cell(start, column) for column in range(grid.numbers.shape[1])]
    return start + ("-" in cells and all(map(_UNIT.fullmatch, cells))), best, headers[best]


def _is_numeric_header(grid: Grid, row: int) -> bool:
    """Whether its numbers name the columns, as 0, 1, 2 or as wavelengths do."""
    top, below = (grid.numbers[rows, grid.numeric_columns] for rows in (row, np.s_[row + 1 : row + 101]))
    if np.isnan(top[0]):  # The corner above an index or a time
        is_whole = not grid.is_text[row].any() and not (top[1:] % 1).any()
        is_rising = len(top) > 2 and (np.diff(top[1:]) > 0).all()
        return bool((is_whole or is_rising) and is_clock(below[:, 0]))
    if len(top) < 2 or (top % 1).any() or (np.diff(top) <= 0).any():
        return False
    is_counting = top[0] in (0, 1) and (np.diff(top) == 1).all()
    if (has_fractions := (below % 1 > 0).any(axis=0)).any():
        return bool(is_counting or (len(top) > 2 and top[0] > 0 and has_fractions.all()))
    # Above small whole numbers, a few that count up could be chance.
    if is_counting and len(top) < 8 and len(below) and (np.mean(abs(below - top) < 5, axis=0) > 0.2).all():
        raise ValueError(f"{grid.place(row)} may be a header or a sample. Give the channels names.")
    return bool(is_counting)


def _as_names(grid: Grid, row: int, first: int) -> list[str]:
    """The row's cells if it can be the header, and else none. `first` is the first full sample."""
    columns, width, widths = grid.numeric_columns, grid.widths[row], grid.widths[first:]
    words = [grid.words[code] for code in grid.codes[row, columns][grid.is_text[row, columns]]]
    is_sample = any(map(DECORATED_NUMBER.fullmatch, words)) or (grid.numbers[row, columns] % 1 > 0).any()
    if (is_sample or 2 * len(words) < len(columns)) and not _is_numeric_header(grid, row):
        return []
    if not width or (grid.is_spaced and width > widths.max()):
        return []
    names = [grid.cell(row, column).strip("'") for column in range(min(width, grid.numbers.shape[1]))]
    if np.median(widths) == width + 1 and _has_row_names(grid, first, names):
        return ["", *names]
    if width <= columns[-1] and not CLOCK_NAME.search(names[0]):
        return []  # It is too short, and nothing says which columns it names.
    is_named = [column < width and names[column] != "" for column in columns]
    return names if all(is_named[1:]) or 2 * sum(is_named) > len(columns) else []


def _has_row_names(grid: Grid, first: int, names: list[str]) -> bool:
    """R writes a header that is one cell short, with none above the names of the rows."""
    numbers, is_text = grid.numbers[first:], grid.is_text[first:]
    if not (np.isfinite(numbers[:, len(names)]).any() or grid.codes[first:, len(names)].any()):
        return False  # The lines merely end in a delimiter.
    if CLOCK_NAME.search(names[0]):
        return is_clock(numbers[:, 1], names[0]) or is_text[:, 1].mean() > 0.5
    if is_text[:, 0].mean() > 0.5:
        return bool(2 * len(np.unique(grid.codes[first:, 0])) > len(numbers))
    labels = numbers[np.isfinite(numbers[:, 0]), 0]
    is_shuffled = (labels >= 0).all() and not (labels % 1).any() and len(np.unique(labels)) == len(labels)
    return is_clock(labels) or bool(is_shuffled)
