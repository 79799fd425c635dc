"""The objective after each iteration."""

import numpy as np

from .._core.backends import move_like, namespace, to_numpy
from .._core.interfaces import Array, Evaluator
from .._core.linalg import to_double, with_bits
from .._core.records import mapped
from .diagnostics import summarise
from .estimate import Estimate
from .models import MODELS
from .models.base import SourceModel


class History:
    """A `Watch`. Problems change their method at different times, so it files by their `n_iter`."""

    def __init__(self, kernels: Evaluator, Z: Array, model: SourceModel) -> None:
        self._kernels, self._Z, self._model = kernels, Z, model
        self._records: list[tuple[Array, Array]] = []
        self._shift: Array = 0.0

    def __call__(self, estimate: Estimate) -> int:
        xp = namespace(self._Z)
        estimate = mapped(lambda array: with_bits(xp, array, xp.finfo(self._Z.dtype).bits), estimate)
        model = MODELS["logcosh"] if self._model.is_adaptive and not estimate.parameters else self._model
        cost = to_double(xp, summarise(self._kernels, self._Z, estimate, model).cost)
        objective = xp.sum(cost, axis=(-2, -1)) - xp.linalg.slogdet(to_double(xp, estimate.W))[1]
        counts, values = to_numpy(estimate.n_iter[:, 0, :]).astype(int), to_numpy(objective[:, None])
        if self._records:  # What changes J without an iteration is a new model, whose constant is free.
            last_counts, last_values = self._records[-1]
            self._shift = np.where(counts == last_counts, last_values - values, self._shift)
        self._records.append((counts, values + self._shift))
        return 1

    def ending_at(self, objective: Array) -> Array:
        """The values, shifted from whitened coordinates to those of the final `objective`."""
        n_iter, _ = self._records[-1]
        table = np.zeros((len(n_iter), 1 + n_iter.max()))
        for counts, values in self._records:
            np.put_along_axis(table, counts, values, axis=1)
        table = np.take_along_axis(table, np.minimum(np.arange(table.shape[1]), n_iter), axis=1)
        return (
            namespace(objective).astype(move_like(table - table[:, -1:], objective), objective.dtype)
            + objective[:, None]
        )
