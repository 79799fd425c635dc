"""A user's images or recordings: arrays or paths, each worked on once however often it repeats."""

import contextlib
import hashlib
import os
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import array_api_compat
import numpy as np

from .._core.backends import move_like, namespace, where_input_lives, working_on
from .._core.interfaces import Array
from .._core.stacks import join
from .._core.threads import serial_blas, spread_each
from ..io.image import from_pillow

_BLOCKS_FOR_THREADS = 8


class Items(NamedTuple):
    name: str
    distinct: list[Any]
    places: Array
    """Where each distinct item first stands among those given."""
    order: Array
    """Which distinct item stands at each place."""

    def label(self, number: int) -> str:
        item = self.distinct[number]
        return os.fspath(item) if is_path(item) else f"{self.name}[{self.places[number]}]"

    @where_input_lives
    def repeated(self, rows: Array) -> Array:
        """From a row for each distinct item to a row for each that was given."""
        return namespace(rows).take(rows, move_like(self.order, rows), axis=0)

    def like(self, array: Array) -> Array:
        """`array` in the library of the items. Paths count as NumPy."""
        return move_like(array, self.order if is_path(self.distinct[0]) else self.distinct[0])


def is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def is_pillow(item: object) -> bool:
    return hasattr(item, "getbands")


def collect(values: Any, name: str) -> Items:
    if array_api_compat.is_array_api_obj(values) and values.ndim > 1:
        values = [values[number, ...] for number in range(values.shape[0])]
    if is_path(values) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be an array, or a list of arrays or paths, not {values!r}.")
    given = list(values)
    if not given:
        raise ValueError(f"{name} is empty.")
    objects = {key: _as_item(value, name) for key, value in zip(map(id, given), given, strict=True)}
    keys = {key: _fingerprint(item) for key, item in objects.items()}
    first: dict[Hashable, int] = {}
    places, order = np.unique(
        [first.setdefault(keys[id(value)], place) for place, value in enumerate(given)], return_inverse=True
    )
    return Items(name, [objects[id(given[place])] for place in places], places, order)


def _as_item(value: object, name: str) -> Any:
    if is_path(value) or (array_api_compat.is_array_api_obj(value) and not isinstance(value, np.ndarray)):
        return value
    if is_pillow(value):  # As an array, one with a palette would hold no colours.
        return from_pillow(value)
    if (array := np.asarray(value)).dtype.kind not in "biuf":
        raise TypeError(
            f"{name} must hold real numbers or paths, not {type(value).__name__} of {array.dtype}."
        )
    return array


def _fingerprint(item: Any) -> Hashable:
    if isinstance(item, np.ndarray):
        return item.shape, item.dtype, hashlib.sha256(np.ascontiguousarray(item).data).digest()
    # On a device, computing a repeat again costs less than a copy to the host.
    return os.fspath(item) if is_path(item) else id(item)


def rows_of(describe: Callable[[slice], Array], blocks: list[slice], is_numpy: bool) -> Array:
    """The results for all blocks, one below the other. NumPy works on all cores."""
    parts: list[Array] = [None] * len(blocks)

    def describe_one(number: int) -> None:
        parts[number] = describe(blocks[number])

    is_threaded = is_numpy and len(blocks) >= _BLOCKS_FOR_THREADS
    with serial_blas if is_threaded else contextlib.nullcontext():
        spread_each(describe_one, len(blocks), is_threaded)
    with working_on(parts[0]):
        return join([move_like(part, parts[0]) for part in parts])
