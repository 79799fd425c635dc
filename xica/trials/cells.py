"""A column's values for each method and condition, from a table or from a folder."""

import itertools
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .._core.checks import check_choice
from .._core.interfaces import Array
from .columns import CONDITION, NOT_SCORES
from .folder import Folder
from .table import status_codes

type Trials = pd.DataFrame | str | os.PathLike[str]
type Cell = tuple[dict[str, Any], Array]
"""The labels of one method under one condition, and the values there."""


def open_cells(trials: Trials) -> "_TableCells | _FolderCells":
    return _FolderCells(trials) if isinstance(trials, str | os.PathLike) else _TableCells(trials)


def chosen_score(cells: "_TableCells | _FolderCells", score: str | None) -> str:
    """By default the SNR, or else the first score."""
    names = [name for name in cells.columns if name not in NOT_SCORES]
    if not names:
        raise ValueError("trials must be a run's table or folder, but has no column of scores.")
    score = score or ("snr" if "snr" in names else names[0])
    check_choice("score", score, names)
    return score


class _TableCells:
    def __init__(self, table: pd.DataFrame) -> None:
        self._table, self.columns = table, list(getattr(table, "columns", []))
        keys = ["method", *CONDITION]
        if missing := [name for name in (*keys, "n_iter", "status") if name not in self.columns]:
            raise ValueError(f"trials must be a run's table or folder, but has no column {missing[0]!r}.")
        if table.empty:
            raise ValueError("The table holds no trials.")
        # Rows come in long runs with the same labels. Only the runs are grouped, since `groupby` on the whole
        # table would take several indices for each row.
        is_change = np.zeros(len(table) - 1, bool)
        for column in (table[name] for name in keys):
            values = (column.cat.codes if column.dtype == "category" else column).to_numpy()
            is_change |= values[1:] != values[:-1]
        starts = np.append(0, 1 + np.flatnonzero(is_change))
        groups = table.iloc[starts].groupby(keys, observed=True, sort=False, dropna=False).ngroup().to_numpy()
        self._lengths, self._starts = np.diff(starts, append=len(table)), starts
        self._runs = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
        self._labels = table[keys].iloc[[starts[runs[0]] for runs in self._runs]].to_dict("records")

    def of(self, name: str) -> Iterator[Cell]:
        values = status_codes(self._table[name]) if name == "status" else self._table[name].to_numpy()
        for labels, runs in zip(self._labels, self._runs, strict=True):
            starts, lengths = self._starts[runs], self._lengths[runs]
            if len(runs) == 1:
                rows: Any = slice(starts[0], starts[0] + lengths[0])
            else:
                rows = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
            yield {str(key): value for key, value in labels.items()}, values[rows]

    def differences(self, name: str, baseline: str) -> Iterator[Array]:
        """For each cell, its values less the baseline's, in the trials that both have."""
        check_choice("baseline", baseline, dict.fromkeys(labels["method"] for labels in self._labels))
        if "trial" not in self.columns:
            raise ValueError("Differences pair the rows by the column 'trial', which the table lacks.")

        def by_trial() -> Iterator[tuple[Any, tuple[Any, ...], pd.Series]]:
            for (labels, trials), (_, values) in zip(self.of("trial"), self.of(name), strict=True):
                if not (series := pd.Series(values, trials, float)).index.is_unique:
                    raise ValueError(f"{labels} has a trial twice, so no pairs can be formed. Pass one run.")
                yield labels["method"], tuple(labels[key] for key in CONDITION), series

        references = {condition: series for method, condition, series in by_trial() if method == baseline}
        for _, condition, series in by_trial():
            yield (series - references.get(condition, np.nan)).to_numpy()


class _FolderCells:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._folder = Folder(path)
        self._chunks, self.columns = self._folder.chunks(), list(self._folder.grid.scores)
        if not self._chunks:
            raise ValueError(f"{path} holds no finished trials yet.")

    def of(self, name: str) -> Iterator[Cell]:
        grid = self._folder.grid
        for number, values in self._by_condition(name):
            for method, row in zip(grid.methods, values, strict=True):
                yield {"method": method} | grid.conditions[number], row

    def differences(self, name: str, baseline: str) -> Iterator[Array]:
        check_choice("baseline", baseline, methods := self._folder.grid.methods)
        for _, values in self._by_condition(name):
            yield from (row - values[methods.index(baseline)].astype(float) for row in values)

    def _by_condition(self, name: str) -> Iterator[tuple[int, Array]]:
        grid = self._folder.grid
        for number, group in itertools.groupby(self._chunks, lambda chunk: chunk.condition):
            chunks, first = list(group), 0
            values = np.empty((len(grid.methods), sum(chunk.n_trials for chunk in chunks)), grid.scores[name])
            for chunk in chunks:
                values[:, first : (first := first + chunk.n_trials)] = self._folder.read(chunk, [name])[name]
            yield number, values
