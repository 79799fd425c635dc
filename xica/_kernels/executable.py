"""A compiled formula, and the table that it works on: a row of arguments and results for each problem."""

from collections.abc import Iterable

import numpy as np

from .._core.interfaces import Array
from .tracing.program import Field, Layout


class Executable:
    def __init__(self, layout: Layout, row_length: int) -> None:
        self.layout, self.row_length = layout, row_length
        # A small call spends much of its time on views of the table, so their places are worked out once.
        self._inputs, self._outputs = list(map(_place, layout.inputs)), list(map(_place, layout.outputs))
        self._dtypes = [field.spec.dtype for field in layout.outputs]
        self._has_complex = any(field.spec.is_complex for field in (*layout.inputs, *layout.outputs))

    def __call__(
        self, table: Array, signals: Array | None, given: Array | None, out: Array | None, times: int
    ) -> None:
        """`given` holds the real components of all `PerSample` values: (groups, components, samples)."""
        raise NotImplementedError

    def fill(self, table: Array, values: Iterable[Array]) -> None:
        for view, value in zip(self._views(table, self._inputs), values, strict=True):
            view[...] = value

    def results(self, table: Array) -> tuple[Array, ...]:
        pairs = zip(self._views(table, self._outputs), self._dtypes, strict=True)
        return tuple([view if view.dtype == dtype else view.astype(dtype) for view, dtype in pairs])

    def _views(self, table: Array, places: list[tuple[bool, slice, tuple[int, ...]]]) -> list[Array]:
        both = table, table.view(np.promote_types(table.dtype, np.complex64)) if self._has_complex else table
        count = table.shape[:1]
        return [both[is_complex][:, span].reshape(count + shape) for is_complex, span, shape in places]


def _place(field: Field) -> tuple[bool, slice, tuple[int, ...]]:
    spec, slot = field
    return spec.is_complex, slice(slot // spec.parts, (slot + spec.n_slots) // spec.parts), spec.shape
