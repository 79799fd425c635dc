"""Formulas traced and compiled: the part that the CPU and the GPU share."""

import contextlib
import gc
import itertools
import json
from collections.abc import Hashable, Iterator
from typing import Any, Protocol

import numpy as np

from .._core import sizes
from .._core.interfaces import Array, DType, Formula, Namespace, PerSample, Record
from .._core.records import leaves, mapped, refilled
from .._core.stacks import spans
from .._core.threads import compiling
from .cache import cached_by_name
from .executable import Executable
from .reference import CompilerError
from .tracing.program import Layout, Spec
from .tracing.tracer import Call, Trace, trace

_MOST_LOADED = 256
_NUMBER = Spec((), np.dtype(np.float32))  # The narrowest dtype, so that it never widens an array.


class Target(Protocol):
    xp: Namespace
    identity: tuple[object, ...]
    """What tells its plans from those of other targets."""

    def variant(self, n_samples: int | None) -> int:
        """What the code depends on, apart from the formula and its arguments' specs."""

    def empty_planes(self, shape: tuple[int, int, int], dtype: DType) -> Array:
        """Room for the `given` of an executable."""

    def compile(self, traced: Trace, variant: int) -> Any:
        """A plan: all that `load` needs, in a form that JSON can hold."""

    def load(self, layout: Layout, plan: Any) -> Executable: ...


class FusedKernels:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._loaded: dict[Hashable, Executable] = {}

    def run(
        self, formula: Formula, signals: Array | None, *values: Record, **settings: Hashable
    ) -> tuple[Array, ...]:
        return self._execute(Call("run", formula, settings), signals, values)

    def repeat(
        self, formula: Formula, signals: Array, state: Record, *values: Record, times: int, **settings: Any
    ) -> Record:
        return refilled(
            state, self._execute(Call("repeat", formula, settings), signals, (state, *values), times)
        )

    def map(self, formula: Formula, signals: Array, out: Array, *values: Array) -> Array:
        if signals.flags.c_contiguous or signals.nbytes <= sizes.LARGEST_COPY_BYTES:
            self.write(formula, signals, out, *values)
            return out
        n_samples = signals.shape[-1]
        for samples in spans(n_samples, n_samples * sizes.LARGEST_COPY_BYTES // (16 * signals.nbytes)):
            piece = self._target.xp.empty(out[..., samples].shape, out.dtype)
            out[..., samples] = self.map(formula, signals[..., samples], piece, *values)
        return out

    def write(
        self, formula: Formula, signals: Array, out: Array, *values: Record, **settings: Hashable
    ) -> tuple[Array, ...]:
        """Evaluate a formula whose first result is signals. Those go to `out`, and the rest are returned."""
        return self._execute(Call("write", formula, settings), signals, values, out=out)

    def _execute(
        self, call: Call, signals: Array | None, values: Record, times: int = 1, out: Array | None = None
    ) -> tuple[Array, ...]:
        xp, arrays = self._target.xp, leaves(values)
        executable = self.load(call, signals, values, arrays)
        n_problems = len(arrays[0] if signals is None else signals)
        table = xp.empty((n_problems, executable.row_length), executable.layout.dtype)
        given = [array.array for array in arrays if type(array) is PerSample]
        executable.fill(
            table, [array for array in arrays if type(array) is not PerSample] if given else arrays
        )
        signals = None if signals is None else xp.ascontiguousarray(signals)
        executable(table, signals, _planes(self._target, given, signals) if given else None, out, times)
        return executable.results(table)

    def load(self, call: Call, signals: Array | None, values: Record, arrays: list[Array]) -> Executable:
        """`arrays` are the leaves of the `values`."""
        variant = self._target.variant(None if signals is None else signals.shape[-1])
        specs = [None if signals is None else ((signals.shape[1], 1), signals.dtype), *map(_spec, arrays)]
        # Bound methods compare their objects by identity, and models and sweeps are equal by value.
        formula = getattr(call.formula, "__func__", call.formula), getattr(call.formula, "__self__", None)
        key = (call.kind, formula, *call.settings.items(), variant, *specs)
        if (loaded := self._loaded.get(key)) is None:
            with compiling:  # Threads that need one formula wait for the first to compile it.
                if len(self._loaded) > _MOST_LOADED:
                    self._loaded.clear()
                loaded = self._loaded[key] = self._loaded.get(key) or self._compile(
                    call, specs, values, variant
                )
        return loaded

    def _compile(self, call: Call, specs: list[Any], values: Record, variant: int) -> Executable:
        structure, (signals, *own) = mapped(lambda _: 0, values), (spec and Spec(*spec) for spec in specs)

        def make() -> bytes:
            with _collector_paused():
                traced = trace(call, signals, structure, own)
                with CompilerError.wrapping():
                    return json.dumps(
                        [traced.layout, self._target.compile(traced, variant)], default=str
                    ).encode()

        layout, plan = json.loads(
            cached_by_name((*call, repr((structure, specs, variant, self._target.identity))), make)
        )
        with CompilerError.wrapping():
            return self._target.load(Layout.from_json(layout), plan)


def _spec(value: Array) -> tuple[Any, ...]:
    """The fields of its `Spec`, which would take longer to make."""
    if type(value) is PerSample:
        return (*value.array.shape[1:-1], 1), value.array.dtype, True
    return _NUMBER if isinstance(value, (int, float)) else (value.shape[1:], value.dtype)


def _planes(target: Target, arrays: list[Array], signals: Array) -> Array:
    """Real and imaginary parts in rows of their own, at the signals' precision."""
    dtype, n_groups, n_samples = np.finfo(signals.dtype).dtype, len(arrays[0]), signals.shape[-1]
    ends = list(itertools.accumulate(Spec(*_spec(PerSample(array))).n_slots for array in arrays))
    planes = target.empty_planes((n_groups, ends[-1], n_samples), dtype)
    for array, start, end in zip(arrays, [0, *ends], ends, strict=False):
        parts = (array.real, array.imag) if array.dtype.kind == "c" else (array,)
        for i, part in enumerate(parts):
            planes[:, start + i : end : len(parts)] = part.reshape(n_groups, -1, n_samples)
    return planes


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """A trace is up to 100,000 live objects, and searching them for cycles would take a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
