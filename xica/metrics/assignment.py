"""The best one-to-one assignment, for a whole stack of score matrices at once."""

import functools
import itertools

import numpy as np

from .._core import sizes
from .._core.backends import move_like, namespace, on_host, to_numpy
from .._core.interfaces import Array
from .._core.stacks import join, spans

_MOST_TO_ENUMERATE = 6


def assign(scores: Array) -> Array:
    """For (problems, K, K) scores, the column of each row that makes the total largest."""
    xp, (n_problems, size, _) = namespace(scores), scores.shape
    if size > _MOST_TO_ENUMERATE:
        return move_like(_assign_on_host(to_numpy(scores)), scores)
    orders, picks = (move_like(table, scores) for table in _all_orders(size))
    rows, picks = xp.reshape(scores, (n_problems, size**2)), xp.astype(picks, scores.dtype, copy=False)
    parts = spans(n_problems, sizes.ASSIGNMENT_ENTRIES[not on_host(scores)] // orders.shape[0])
    return xp.take(orders, join([xp.argmax(rows[span, :] @ picks, axis=-1) for span in parts]), axis=0)


def assigned(scores: Array) -> Array:
    """For (problems, K, K) scores, each row's under the best assignment."""
    return namespace(scores).take_along_axis(scores, assign(scores)[..., None], axis=-1)[..., 0]


def best_mean(scores: Array) -> Array:
    return namespace(scores).mean(assigned(scores), axis=-1)


@functools.cache
def _all_orders(size: int) -> tuple[Array, Array]:
    """Every order, and as columns their matrices. The first is the identity, which so wins a tie."""
    orders = np.array(list(itertools.permutations(range(size))))
    return orders, np.eye(size, dtype=np.float32)[orders].reshape(len(orders), -1).T.copy()


def _assign_on_host(scores: Array) -> Array:
    """After a separation each row prefers another column. Only the other problems need a search."""
    columns = scores.argmax(axis=-1)
    if len(clashing := np.flatnonzero((np.diff(np.sort(columns)) == 0).any(axis=-1))):
        from scipy.optimize import linear_sum_assignment

        columns[clashing] = [linear_sum_assignment(costs)[1] for costs in np.nan_to_num(-scores[clashing])]
    return columns
