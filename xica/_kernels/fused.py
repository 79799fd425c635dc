"""Formulas traced and compiled: the part that the CPU and the GPU share."""

import functools
import math
from collections.abc import Hashable
from typing import Protocol

import numpy as np

from .._core.interfaces import Array, Formula, Namespace
from .._core.samples import product
from .._core.stacks import spans
from .tracing import Field, Layout, Spec, Trace, trace

_LARGEST_COPY_BYTES = 2**25
_NUMBER = Spec((), np.dtype(np.float32))  # The narrowest dtype, so that it never widens an array.


class Executable(Protocol):
    layout: Layout
    row_length: int

    def __call__(self, table: Array, signals: Array | None, out: Array | None, times: int) -> None:
        """Run the program on `table`, which holds a row of inputs and outputs for each problem."""


class Target(Protocol):
    xp: Namespace

    def variant(self, n_samples: int | None) -> int:
        """What the code depends on, apart from the formula and its arguments' specs."""

    def compile(self, traced: Trace, variant: int) -> Executable: ...


class FusedKernels:
    name = "fused"
    steps_between_looks = 32

    def __init__(self, target: Target) -> None:
        self._target = target
        self._compiled = functools.lru_cache(maxsize=256)(self._compile)

    def run(
        self, formula: Formula, signals: Array | None, *values: Array | float, **settings: Hashable
    ) -> tuple[Array, ...]:
        return self._execute(formula, signals, values, settings)

    def repeat(
        self,
        formula: Formula,
        signals: Array,
        state: tuple[Array, ...],
        *values: Array | float,
        times: int,
        **settings: Hashable,
    ) -> tuple[Array, ...]:
        return self._execute(formula, signals, (*state, *values), settings, times=times)

    def transform(self, matrix: Array, signals: Array, mean: Array, out: Array) -> Array:
        if signals.flags.c_contiguous or signals.nbytes <= _LARGEST_COPY_BYTES:
            self._execute(product, signals, (matrix, mean), {}, out=out)
            return out
        n_samples = signals.shape[-1]
        for samples in spans(n_samples, n_samples * _LARGEST_COPY_BYTES // (16 * signals.nbytes)):
            piece = self._target.xp.empty(out[..., samples].shape, out.dtype)
            out[..., samples] = self.transform(matrix, signals[..., samples], mean, piece)
        return out

    def _execute(
        self,
        formula: Formula,
        signals: Array | None,
        values: tuple[Array | float, ...],
        settings: dict[str, Hashable],
        times: int | None = None,
        out: Array | None = None,
    ) -> tuple[Array, ...]:
        xp = self._target.xp
        executable = self._compiled(
            formula,
            None if signals is None else Spec((signals.shape[1], 1), signals.dtype),
            tuple(_NUMBER if isinstance(v, int | float) else Spec(v.shape[1:], v.dtype) for v in values),
            tuple(settings.items()),
            times is not None,
            self._target.variant(None if signals is None else signals.shape[-1]),
        )
        layout = executable.layout
        first: Array = values[0]
        table = xp.empty((len(first), executable.row_length), layout.dtype)
        for field, value in zip(layout.inputs, values, strict=True):
            _view(table, field)[...] = value
        executable(table, None if signals is None else xp.ascontiguousarray(signals), out, times or 1)
        return tuple(_view(table, field).astype(field.spec.dtype, copy=False) for field in layout.outputs)

    def _compile(
        self,
        formula: Formula,
        signals: Spec | None,
        values: tuple[Spec, ...],
        settings: tuple[tuple[str, Hashable], ...],
        feeds_back: bool,
        variant: int,
    ) -> Executable:
        traced = trace(functools.partial(formula, **dict(settings)), signals, values, feeds_back)
        return self._target.compile(traced, variant)


def _view(table: Array, field: Field) -> Array:
    """One argument or result of all problems, in place."""
    start = field.first_slot
    if field.spec.is_complex:
        table, start = table.view(np.promote_types(table.dtype, np.complex64)), start // 2
    return table[:, start : start + math.prod(field.spec.shape)].reshape(len(table), *field.spec.shape)
