"""A user's images or recordings: arrays or paths, each worked on once however often it repeats."""

import contextlib
import hashlib
import os
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import array_api_compat
import numpy as np

from .._core import sizes
from .._core.backends import is_cupy, move_like, working_on
from .._core.interfaces import Array
from .._core.stacks import join, take
from .._core.threads import serial_blas, spread_each
from ..io.image import from_pillow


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

    def rows(self, describe: Callable[[slice], Array], blocks: list[slice], is_numpy: bool) -> Array:
        """A row for each item that was given, from those of blocks of distinct ones. NumPy uses all cores."""
        parts: dict[int, Array] = {}
        is_threaded = is_numpy and len(blocks) >= sizes.FEATURE_BLOCKS_FOR_THREADS
        with serial_blas if is_threaded else contextlib.nullcontext():
            spread_each(lambda n: parts.update({n: describe(blocks[n])}), len(blocks), is_threaded)
        with working_on(parts[0]):
            distinct = join([move_like(parts[n], parts[0]) for n in range(len(blocks))])
            return take(distinct, move_like(self.order, distinct))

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
    first_places = [first.setdefault(keys[id(value)], place) for place, value in enumerate(given)]
    places, order = np.unique(first_places, return_inverse=True)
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


def goes_to_gpu(item: Array, backend: str | None) -> bool:
    return backend == "cupy" or is_cupy(item)
