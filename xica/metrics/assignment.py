"""The best one-to-one assignment, for a whole stack of score matrices at once."""

import functools
import itertools

import numpy as np

from .._core.backends import move_like, namespace, to_numpy
from .._core.interfaces import Array
from .._core.stacks import indices, join, merge, spans, take

_MOST_TO_ENUMERATE = 5
_MOST_FOR_SUBSETS = 10
_CHUNK_ENTRIES = 2**22


def assign(scores: Array) -> Array:
    """For (problems, K, K) scores, the column of each row that makes the total largest."""
    n_problems, size, _ = scores.shape
    if size <= _MOST_TO_ENUMERATE:
        return _over_orders(scores)
    if size > _MOST_FOR_SUBSETS:
        return _by_row_maxima(scores)
    return join([_over_subsets(scores[span, ...]) for span in spans(n_problems, _CHUNK_ENTRIES >> size)])


def best_mean(scores: Array) -> Array:
    """For (problems, K, K) scores, their mean under the best assignment."""
    xp = namespace(scores)
    return xp.mean(xp.take_along_axis(scores, assign(scores)[..., None], axis=-1), axis=(-2, -1))


def _over_orders(scores: Array) -> Array:
    xp, (n_problems, size, _) = namespace(scores), scores.shape
    orders, picks = (move_like(table, scores) for table in _all_orders(size))
    rows, picks = xp.reshape(scores, (n_problems, size**2)), xp.astype(picks, scores.dtype, copy=False)
    parts = spans(n_problems, _CHUNK_ENTRIES // orders.shape[0])
    return xp.take(orders, join([xp.argmax(rows[span, :] @ picks, axis=-1) for span in parts]), axis=0)


@functools.cache
def _all_orders(size: int) -> tuple[Array, Array]:
    """Every order, and as columns their matrices. The first is the identity, which so wins a tie."""
    orders = np.array(list(itertools.permutations(range(size))))
    return orders, np.eye(size, dtype=np.float32)[orders].reshape(len(orders), -1).T.copy()


def _by_row_maxima(scores: Array) -> Array:
    """After a separation each row prefers another column. Only the other problems need a search."""
    xp = namespace(scores)
    columns = xp.argmax(scores, axis=-1)
    ordered = xp.sort(columns, axis=-1)
    has_clash = xp.any(ordered[:, 1:] == ordered[:, :-1], axis=-1)
    clashing, clear = indices(has_clash), indices(~has_clash)
    if clashing.shape[0] == 0:
        return columns
    from scipy.optimize import linear_sum_assignment

    matrices = to_numpy(xp.take(scores, clashing, axis=0))
    found = np.stack([linear_sum_assignment(matrix, maximize=True)[1] for matrix in matrices])
    return merge([(clear, take([columns], clear)), (clashing, [move_like(found, columns)])])[0]


def _over_subsets(scores: Array) -> Array:
    """Give the first rows every possible set of columns, growing the sets by one column at a time."""
    xp = namespace(scores)
    n_problems, size, _ = scores.shape
    best = xp.zeros_like(scores[:, 0, :1])
    steps = []
    for row, tables in enumerate(_subset_tables(size)):
        columns, rests = (xp.asarray(table, device=scores.device) for table in tables)
        totals = xp.take(best, rests, axis=1) + xp.take(scores[:, row, :], columns, axis=1)
        totals = xp.reshape(totals, (n_problems, -1, row + 1))
        best = xp.max(totals, axis=-1)
        steps.append((xp.argmax(totals, axis=-1), columns, rests))

    subset = xp.zeros_like(steps[-1][0][:, 0])
    chosen = []
    for row, (choices, columns, rests) in reversed(list(enumerate(steps))):
        entry = subset * (row + 1) + xp.take_along_axis(choices, subset[:, None], axis=1)[:, 0]
        chosen.append(xp.take(columns, entry))
        subset = xp.take(rests, entry)
    return xp.stack(chosen[::-1], axis=-1)


@functools.cache
def _subset_tables(size: int) -> list[tuple[list[int], list[int]]]:
    """For each set size: every member of every set, and the number of the set that is left without it."""
    tables = []
    for count in range(1, size + 1):
        smaller = {subset: i for i, subset in enumerate(itertools.combinations(range(size), count - 1))}
        members = [(s, i) for s in itertools.combinations(range(size), count) for i in range(count)]
        tables.append(([s[i] for s, i in members], [smaller[s[:i] + s[i + 1 :]] for s, i in members]))
    return tables
