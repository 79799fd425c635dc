"""Signals from delimited text: which columns are channels, and which rows are samples."""

import csv
import itertools
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._core.interfaces import Array
from .channels import Selection
from .clocks import is_clock
from .grid import Grid, parse
from .header import find_header
from .notes import as_ranges, left_out
from .numerals import DECORATED_NUMBER
from .text import read_text

MAX_BYTES = 2**30
_CLOCK = "a counter or a clock"
_TIME = re.compile(r"([A-Z][a-z]{2},? ){0,2}[-+\d\s:/.,TZ]+([A-Z][a-z]{2}[-+\d\s:/.,]+)?([AP]M|UTC)?")
_SUMMARY = re.compile(r"((grand )?total|sum(me)?|mean|average|median|min|max|std|sd|count)\W*", re.IGNORECASE)


class Table(NamedTuple):
    signals: Array
    """(channels, samples), with NaN in the gaps."""
    names: list[str]
    left_out: list[str]
    """Lines for the report."""


def read_table(path: Path, decimal: str | None = None, selection: Selection | None = None) -> Table:
    """The samples lie along the table's longer side."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_BYTES >> 30} GiB for text. Save it as .npy.")
    try:
        return _table(parse(read_text(path), decimal), selection or Selection())
    except (csv.Error, ValueError) as error:
        raise ValueError(f"{path}: {error}") from error


def _table(grid: Grid, selection: Selection) -> Table:
    names, notes = [f"column {number + 1}" for number in range(grid.numbers.shape[1])], []
    if len(grid.numeric_columns) > np.isfinite(grid.numbers).sum(axis=0).max():  # The channels are rows.
        is_title = 4 * grid.is_filled.sum(axis=1) < len(grid.numeric_columns)
        notes = _note(grid, grid.lines[is_title], "too few cells for a channel")
        grid = grid.rows(~is_title)
        grid, names = grid.transposed(), [f"row {line}" for line in grid.lines]
    start, header_row, header = find_header(grid)
    names = [given or default for given, default in itertools.zip_longest(header, names)]
    stop = start + _before_footer(grid.rows(np.s_[start:]))
    body = grid.rows(np.s_[start:stop])

    reasons = _reasons(body, names, selection)
    if grid.unit == "column" and _SUMMARY.fullmatch(names[-1]) and not selection.kept:
        reasons[-1] = "below the channels"
    if not (is_channel := reasons == "").any():
        raise ValueError(f"no channel is left. {'. '.join(left_out(names, reasons))}.")
    is_sample = np.isfinite(body.numbers[:, is_channel]).any(axis=1)
    _check_widths(body, is_sample, names, reasons, len(header))
    _check_text(body, is_sample, names, reasons)
    is_event = _find_events(body, is_sample, is_channel)
    first, last = np.flatnonzero(body.is_filled.any(axis=1) & ~is_event)[[0, -1]]
    rows = first + np.flatnonzero(~is_event[first : last + 1])

    # Trailing delimiters leave columns with neither a name nor a value, which are not worth a note.
    is_blank = (reasons == "empty") & [not name for name in header + [""] * (len(names) - len(header))]
    notes += left_out(names, np.where(is_blank, "", reasons))
    notes += _note(grid, grid.lines[:start][np.arange(start) != header_row], "above the samples")
    notes += _note(grid, body.lines[is_event], f"events or remarks, {is_event.sum():,} in all")
    notes += _note(grid, grid.lines[stop:], "below the samples")
    return Table(body.numbers.T[np.ix_(is_channel, rows)], list(itertools.compress(names, is_channel)), notes)


def _note(grid: Grid, lines: Array, reason: str) -> list[str]:
    return [f"{grid.unit}{'s' * (len(lines) > 1)} {as_ranges(lines)}: {reason}"] if len(lines) else []


def _before_footer(body: Grid) -> int:
    """How many rows come before any totals, remarks and empty rows at the end."""
    has_number, columns = np.isfinite(body.numbers), body.numeric_columns
    for row in reversed(range(len(has_number))):
        if body.is_text[row, 0]:  # A time or a marker before the numbers, or else a remark
            is_full = has_number[row, columns[1:]].any() and has_number[row, columns[1:]].all()
            is_sample = (is_full or columns[0] > 0) and not _SUMMARY.fullmatch(body.cell(row, 0))
        else:
            is_sample = has_number[row].any() or body.codes[row].any()
        if is_sample:
            return row + 1
    raise ValueError("found no table of numbers.")


def _reasons(body: Grid, names: list[str], selection: Selection) -> Array:
    """Why each column is not a channel, which is "" if it is one."""
    reasons, counts = selection.reasons(names), np.isfinite(body.numbers).sum(axis=0)
    for column in np.flatnonzero(reasons == ""):
        if not counts[column]:
            reasons[column] = "text" if body.is_text[:, column].any() else "empty"
        elif not selection.kept and is_clock(body.numbers[:, column], names[column]):
            reasons[column] = _CLOCK
    if selection.kept:
        return reasons
    is_sparse = 2 * counts < counts[reasons == ""].max(initial=0)
    is_sample = np.isfinite(body.numbers[:, (reasons == "") & ~is_sparse]).any(axis=1)
    for column in np.flatnonzero(reasons == ""):
        numbers, codes = body.numbers[:, column], body.codes[is_sample & body.is_text[:, column], column]
        if not len(codes):
            reasons[column] = "mostly empty" if is_sparse[column] else ""
        elif is_sparse[column] or np.nanmin(numbers) == np.nanmax(numbers):  # Markers among blanks or zeros
            has_numbers = any(DECORATED_NUMBER.fullmatch(body.words[code]) for code in np.unique(codes))
            reasons[column] = "" if has_numbers else "text"
    return reasons


def _check_widths(body: Grid, is_sample: Array, names: list[str], reasons: Array, n_named: int) -> None:
    """A sample with more numbers than the others may have its channels out of place."""
    width = max(n_named, int(np.median(body.widths[is_sample])))
    has_extra = (np.isfinite(body.numbers[:, width:]) & (reasons[width:] != "in --skip")).any(axis=1)
    is_cut_off = (body.widths > len(names) + 1) & np.isfinite(body.numbers[:, -1])  # By the parser
    for row in np.flatnonzero(is_sample & (has_extra | is_cut_off))[:1].tolist():
        raise ValueError(
            f"{body.place(row)} has {body.widths[row]} cells, and the others have {width}. Remove the "
            f"rest, or pass --skip {names[min(width, len(names) - 1)]!r}."
        )


def _check_text(body: Grid, is_sample: Array, names: list[str], reasons: Array) -> None:
    """Refuse text in a sample; and between samples, a second header or one word, such as ERR, throughout."""
    is_channel = reasons == ""
    is_inside = np.maximum.accumulate(is_sample) & np.maximum.accumulate(is_sample[::-1])[::-1]
    is_wrong = body.is_text & (is_channel | (reasons == _CLOCK)) & is_sample[:, None]
    for row in np.flatnonzero(is_inside & body.is_text[:, is_channel].all(axis=1)).tolist():
        cells = {body.cell(row, column) for column in np.flatnonzero(is_channel).tolist()}
        if cells <= set(names):
            raise ValueError(f"{body.place(row)} repeats the header. Put each table in a file of its own.")
        is_wrong[row] |= is_channel & (len(cells) == 1 < is_channel.sum())
    for row, column in np.argwhere(is_wrong)[:1].tolist():
        raise ValueError(
            f"{body.place(row)} has {body.cell(row, column)!r} for {names[column]!r}. Put a plain number "
            f"there, leave the cell empty, or pass --skip {names[column]!r}."
        )


def _find_events(body: Grid, is_sample: Array, is_channel: Array) -> Array:
    """Which rows without a sample are events. The others are gaps.

    A gap holds at most a time, and such labels as the samples before and after it have.
    """
    samples, others = np.flatnonzero(is_sample), np.flatnonzero(~is_sample)
    is_event = np.zeros(len(is_sample), bool)
    if not len(others):
        return is_event
    following = np.searchsorted(samples, others).clip(1, None).clip(None, len(samples) - 1)
    # The codes of the text in each of these rows, and in the samples around it.
    before, here, after = (
        np.where(body.is_text[rows], body.codes[rows], 0)
        for rows in (samples[following - 1], others, samples[following])
    )
    changes_often = np.mean(np.diff(body.codes[samples[:1000]], axis=0, prepend=0) != 0, axis=0) > 0.5
    is_label = (before > 0) & (after > 0) & ((here == before) | (here == after) | changes_often)
    is_label &= (body.widths[others] > 1)[:, None]
    codes, is_time = np.unique([before, here]), np.zeros(len(body.words), bool)
    is_time[codes] = [bool(_TIME.fullmatch(body.words[code])) for code in codes]
    is_remark = (here > 0) & np.where(is_time[here], before == 0, is_time[before] | ~is_label)
    is_marker = ~is_channel & (np.isfinite(body.numbers)[samples].mean(axis=0) < 0.5)  # Of each column
    is_event[others] = is_remark.any(axis=1) | np.isfinite(body.numbers[others][:, is_marker]).any(axis=1)
    return is_event
