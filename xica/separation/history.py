"""The objective after each iteration."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.backends import move_like, namespace, to_numpy
from .._core.interfaces import Array, Kernels
from .._core.linalg import to_double
from .contrasts import Contrast
from .statistics import model_cost, summarise


class History:
    """Problems move from one method to another at different times, so values are filed by their `n_iter`."""

    def __init__(self, kernels: Kernels, contrast: Contrast) -> None:
        self._kernels, self._contrast = kernels, contrast
        self._records: list[tuple[Array, Array, Array]] = []

    def watcher(self, Z: Array, problems: Array | None) -> Callable[[Any], None]:
        """A function that records a state of these problems, or of all."""
        xp, rows = namespace(Z), np.arange(Z.shape[0]) if problems is None else to_numpy(problems)

        def watch(state: Any) -> None:
            W = xp.astype(state.estimate, Z.dtype)
            cost = summarise(self._kernels, Z, W, self._contrast).cost
            if hasattr(state, "is_subgaussian"):
                cost = model_cost(xp, W, cost, state.is_subgaussian)
            objective = xp.sum(to_double(xp, cost), axis=(-2, -1)) - xp.linalg.slogdet(to_double(xp, W))[1]
            self._records.append((rows, to_numpy(state.n_iter).astype(int), to_numpy(objective)))

        return watch

    def ending_at(self, objective: Array) -> Array:
        """The values, shifted from whitened coordinates to those of the final `objective`."""
        n_iter = np.zeros(objective.shape[0], int)
        table = np.zeros((len(n_iter), 1 + max(counts.max() for _, counts, _ in self._records)))
        for problems, counts, values in self._records:
            table[problems, counts], n_iter[problems] = values, counts
        table = np.take_along_axis(table, np.minimum(np.arange(table.shape[1]), n_iter[:, None]), axis=1)
        return move_like(table - table[:, -1:], objective) + objective[:, None]
