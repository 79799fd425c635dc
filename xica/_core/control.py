"""Loops and choices inside a formula, which may not branch on a value."""

import functools
from collections.abc import Callable

import numpy as np

from .interfaces import Array, Formula, Namespace, Record
from .records import leaves, mapped, own_leaves, refilled


def overridable(function: Formula) -> Formula:
    """Marks a function for which an `xp` may bring a faster one of the same name."""

    @functools.wraps(function)
    def call(xp: Namespace, *arguments: Record, **options: Record) -> Record:
        return vars(xp).get(function.__name__, function)(xp, *arguments, **options)

    return call


@overridable
def scan(xp: Namespace, step: Callable[..., Record], state: Record, *stacks: Array, times: int = 0) -> Record:
    """``state = step(state, *matrices)`` for each matrix of the (..., n, rows, columns) stacks in turn.

    Without stacks, it is done that many `times`. A long `for` loop would be compiled as that many copies of
    its body, and this as one.
    """
    for i in range(times or stacks[0].shape[-3]):
        state = step(state, *(stack[..., i, :, :] for stack in stacks))
    return state


def entrywise(function: Formula) -> Formula:
    """Marks ``function(xp, *records)`` as working entry by entry. It gives an array, or a tuple of one shape.

    Where the formula around it runs as array code on a GPU, it then takes one launch.
    """

    @functools.wraps(function)
    def call(xp: Namespace, *values: Record) -> Record:
        fuse = vars(xp).get("fuse_entrywise")
        return fuse(function, mapped(lambda _: 0, values))(*leaves(values)) if fuse else function(xp, *values)

    return call


def choose(xp: Namespace, condition: Array, then: Record, otherwise: Record) -> Record:
    """For each problem, one record or the other. `condition` is (..., 1, 1)."""
    ones, others = list(own_leaves(then)), own_leaves(otherwise)
    for shape in dict.fromkeys(array.shape for array in ones):  # Each takes one launch.
        places = [i for i, array in enumerate(ones) if array.shape == shape]
        mask = condition[(..., *[None] * (len(shape) - condition.ndim))]
        chosen = _where(xp, mask, *((ones[i], others[i]) for i in places))
        for i, array in zip(places, chosen, strict=True):
            ones[i] = array
    return refilled(then, ones)


@entrywise
def _where(xp: Namespace, condition: Array, *pairs: tuple[Array, Array]) -> tuple[Array, ...]:
    return tuple(xp.where(condition, one, other) for one, other in pairs)


def may_hold(condition: Array) -> bool:
    """False only if it holds for no problem, and that is free to find out. It lets a formula skip work."""
    return not isinstance(condition, np.ndarray) or bool(condition.any())
