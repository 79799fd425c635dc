"""Records: nested named tuples of arrays, such as the state of an iteration."""

from collections.abc import Callable, Iterable
from typing import Any

from .interfaces import Array, PerSample, Record


def mapped(function: Callable[..., Array], record: Record, *others: Record) -> Record:
    """`function` of each array, and of those that stand in its place in the other records."""
    if not isinstance(record, tuple):
        return None if record is None else function(record, *others)
    return _like(record, [mapped(function, *items) for items in zip(record, *others, strict=True)])


def leaves(record: Record) -> list[Any]:
    """The arrays, numbers and `PerSample` values in it."""
    found = []
    for item in record if type(record) is not PerSample and isinstance(record, tuple) else [record]:
        if type(item) is not PerSample and isinstance(item, tuple):
            found += leaves(item)
        elif item is not None:
            found.append(item)
    return found


def own_leaves(record: Record) -> tuple[Any, ...]:
    """Those that each problem has for itself. A formula cannot change the others."""
    return tuple([leaf for leaf in leaves(record) if type(leaf) is not PerSample])


def refilled(record: Record, arrays: Iterable[Array]) -> Record:
    """The record, with these in the place of its `own_leaves`."""
    if not isinstance(record, tuple):
        return None if record is None else next(iter(arrays))
    if type(record) is PerSample:
        return record
    new = iter(arrays)
    return _like(record, [refilled(item, new) for item in record])


def unwrapped(record: Record, of_own: Callable[..., Record], of_shared: Callable[..., Record]) -> Record:
    """Each `PerSample` value becomes `of_shared` of its array, and each other array `of_own` of it."""
    if isinstance(record, PerSample):
        return of_shared(record.array)
    if isinstance(record, tuple):
        return _like(record, [unwrapped(item, of_own, of_shared) for item in record])
    return record if record is None else of_own(record)


def _like(record: Record, items: list[Record]) -> Record:
    return tuple.__new__(type(record), items)
