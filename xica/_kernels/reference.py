"""Formulas evaluated as they are written, by any array API library."""

import contextlib
import itertools
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from .._core import sizes
from .._core.backends import namespace, on_host
from .._core.control import may_hold
from .._core.interfaces import Array, Formula, Namespace, Record
from .._core.records import leaves, own_leaves
from .._core.samples import for_each, tile_of, tiles


class CompilerError(RuntimeError):
    """A compiler has failed, so only the reference kernels can run."""

    @classmethod
    @contextlib.contextmanager
    def wrapping(cls) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise cls(f"{type(error).__name__}: {error}") from error


class ReferenceKernels:
    def run(
        self, formula: Formula, signals: Array | None, *values: Record, **settings: Hashable
    ) -> tuple[Array, ...]:
        xp = self._namespace(leaves(values)[0] if signals is None else signals)
        return own_leaves(formula(xp, signals, *values, **settings))

    def repeat(
        self, formula: Formula, signals: Array, state: Record, *values: Record, times: int, **settings: Any
    ) -> Record:
        xp = self._namespace(signals)
        for _ in range(times):
            if not may_hold(leaves(state)[0]):
                break
            state = formula(xp, signals, state, *values, **settings)
        return state

    def map(self, formula: Formula, signals: Array, out: Array, *values: Array) -> Array:
        xp, pieces = namespace(signals), list(itertools.product(*tiles(signals, has_outer_products=False)))

        def fill(number: int) -> None:
            problems, samples = pieces[number]
            (out[problems, :, samples],) = formula(xp, *tile_of(signals, values, problems, samples))

        for_each(signals, fill, len(pieces))
        return out

    def steps_between_looks(self, signals: Array) -> int:
        if isinstance(signals, np.ndarray) and len(signals) == 1:  # `repeat` itself stops with the problem.
            return sizes.FUSED_STEPS_BETWEEN_LOOKS
        return 1 if on_host(signals) else sizes.GPU_STEPS_BETWEEN_LOOKS

    def _namespace(self, like: Array) -> Namespace:
        return namespace(like)
