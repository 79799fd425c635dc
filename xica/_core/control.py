"""Loops and choices inside a formula, which may not branch on a value."""

import functools
from collections.abc import Callable

import numpy as np

from .interfaces import Array, Formula, Namespace, Record
from .records import mapped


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
    """Marks ``function(xp, *arrays)`` as working entry by entry, with results of one shape.

    Where the formula around it runs as array code on a GPU, it then takes one launch.
    """

    @functools.wraps(function)
    def call(xp: Namespace, *arrays: Array) -> Record:
        fuse = vars(xp).get("fuse_entrywise")
        return fuse(function)(*arrays) if fuse else function(xp, *arrays)

    return call


def choose(xp: Namespace, condition: Array, then: Record, otherwise: Record) -> Record:
    """For each problem, one record or the other. `condition` is (..., 1, 1)."""

    def of_array(one: Array, other: Array) -> Array:
        return (
            one
            if one is other
            else xp.where(condition[(..., *[None] * (one.ndim - condition.ndim))], one, other)
        )

    return mapped(of_array, then, otherwise)


def may_hold(condition: Array) -> bool:
    """False only if it holds for no problem, and that is free to find out. It lets a formula skip work."""
    return not isinstance(condition, np.ndarray) or bool(condition.any())
