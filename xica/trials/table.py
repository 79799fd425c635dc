"""The table of scores: a row for each condition, method and trial, in that order."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._core.interfaces import Array
from .batch import Scores
from .checks import check_fits
from .chunks import Chunk
from .columns import CONDITION, STATUSES, score_columns

# Narrow types keep a row to 29 bytes. The categorical columns are held as their codes.
_LABELS = {"method": "i2", "source": "i2", "n_sources": "i2", "n_samples": "i4", "noise": "f8", "trial": "i4"}
_USE_A_FOLDER = (
    "Keep the scores on disk: xica.trials.write_trials, `xica trials` and `xica paper --folder` need no "
    "table, and xica.trials.summarise takes their folder."
)


def status_codes(names: Any) -> Array:
    """Values of `xica.Status`, or `FAILED`."""
    return pd.Categorical(names).set_categories(STATUSES).codes


class Grid:
    """The names in a specification's description, which is all that reading its scores takes."""

    def __init__(self, description: Mapping[str, Any]) -> None:
        self.methods = [method["name"] for method in description["methods"]]
        self.categories = {"method": self.methods, "source": description["sources"], "status": STATUSES}
        axes = (description[name] for name in ("sources", "n_sources", "n_samples", "noise"))
        self.conditions = [dict(zip(CONDITION, values, strict=True)) for values in itertools.product(*axes)]
        self.score_names = [score["name"] for score in description["scores"]]
        by_score = score_columns(self.score_names, description["score_at"])
        self.scores = dict.fromkeys(self.score_names, "f4") | {"n_iter": "i4", "status": "i1"}
        self.scores |= {name: "f4" for _, *names in by_score for name in names}
        codes = {name: np.min_scalar_type(-len(names) - 2).str for name, names in self.categories.items()}
        self.dtypes = _LABELS | self.scores | codes


class Table:
    """Space for all rows of `extent`, which chunks fill in any order. Nothing is ever copied whole."""

    def __init__(self, grid: Grid, extent: Sequence[Chunk], title: str = "The table") -> None:
        self._grid = grid
        n_methods = len(grid.methods)
        n_rows = n_methods * sum(chunk.n_trials for chunk in extent)
        check_fits(n_rows * sum(np.dtype(x).itemsize for x in grid.dtypes.values()), title, _USE_A_FOLDER)
        self._columns = {name: np.empty(n_rows, dtype) for name, dtype in grid.dtypes.items()}
        self._blocks: dict[int, dict[str, Array]] = {}
        first = 0
        for number, group in itertools.groupby(extent, lambda chunk: chunk.condition):
            chunks = list(group)
            rows = slice(first, first := first + n_methods * sum(chunk.n_trials for chunk in chunks))
            self._blocks[number] = {name: x[rows].reshape(n_methods, -1) for name, x in self._columns.items()}
            self._label(number, chunks)

    def _label(self, number: int, chunks: list[Chunk]) -> None:
        block, labels = self._blocks[number], self._grid.conditions[number]
        codes = {"source": self._grid.categories["source"].index(labels["source"])}
        codes["method"] = np.arange(len(self._grid.methods))[:, None]
        for name, value in (labels | codes).items():
            block[name][...] = value
        first = 0
        for chunk in chunks:
            trials = np.arange(chunk.start, chunk.stop, dtype=np.int32)
            block["trial"][:, first : (first := first + chunk.n_trials)] = trials

    def put(self, chunk: Chunk, scores: Scores) -> None:
        """Trials past the end of the table are left out."""
        block = self._blocks[chunk.condition]
        first = int(np.searchsorted(block["trial"][0], np.int32(chunk.start)))
        for name, values in scores.items():
            target = block[name][:, first : first + chunk.n_trials]
            target[...] = values[:, : target.shape[1]]

    def frame(self) -> pd.DataFrame:
        categorical = {
            name: pd.Categorical.from_codes(self._columns[name], pd.Index(names), validate=False)
            for name, names in self._grid.categories.items()
        }
        return pd.DataFrame(self._columns | categorical, copy=False)
