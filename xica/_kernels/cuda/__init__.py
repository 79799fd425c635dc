"""Fused kernels on the GPU: traced code as CUDA C++, compiled and cached by CuPy."""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any, TypedDict

import numpy as np

from ..._core.backends import require_cupy
from ..._core.interfaces import Array, DType, Namespace
from ..executable import Executable
from ..fused import FusedKernels
from ..tracing.program import Layout, Pass, Program
from ..tracing.schedule import schedule
from ..tracing.tracer import Trace
from .source import OPTIONS, SEGMENT, UPDATE_THREADS, WARP, cuda_source, kernel_numbers, threads_per_block

# As many sums as fit a thread's registers beside the other values, by the bytes of one.
_MOST_SUMS = {4: 72, 8: 64}
_MOST_WARPS = 8  # A larger block would leave each thread fewer than all of its 255 registers.


def cuda_program(traced: Trace) -> Program:
    return schedule(traced, _MOST_SUMS[traced.layout.dtype.itemsize], _MOST_WARPS)


class Plan(TypedDict):
    source: str
    row_length: int
    stages: list[Any]
    """The kernel's number, the threads of a block, and the first slot and number of any means."""


class CudaExecutable(Executable):
    """Launches one kernel a stage, and never waits for the device."""

    def __init__(self, xp: Namespace, layout: Layout, plan: Plan) -> None:
        super().__init__(layout, plan["row_length"])
        self._xp = xp
        module = xp.RawModule(code=plan["source"], options=OPTIONS)
        self._stages = [(module.get_function(f"stage{number}"), *rest) for number, *rest in plan["stages"]]
        self._fill = module.get_function("fill")

    def fill(self, table: Array, values: Iterable[Array]) -> None:
        """One launch for all of them."""
        arguments: list[Any] = [table]
        for field, value in zip(self.layout.inputs, values, strict=True):
            if getattr(value, "ndim", 0) and value.size:
                rows = value.reshape(-1, math.prod(field.spec.shape))
                strides = rows.strides[0] * (len(rows) > 1), rows.strides[1]
                arguments += rows, *map(np.int64, strides), np.float64(0)
            else:
                arguments += (
                    None,
                    np.int64(0),
                    np.int64(0),
                    np.float64(float(value) if field.spec.n_slots else 0),
                )
        self._fill((len(table),), (WARP,), tuple(arguments))

    def __call__(
        self, table: Array, signals: Array | None, given: Array | None, out: Array | None, times: int
    ) -> None:
        n_problems, n_samples = len(table), 0 if signals is None else signals.shape[-1]
        n_segments = -(-n_samples // SEGMENT)
        sharing = (1, 0) if given is None else (n_problems // len(given), given.size // len(given))
        arrays = table, signals, *(signals if array is None else array for array in (given, out))
        launches: list[Callable[[], object]] = []
        for kernel, threads, first, n_sums in self._stages:
            if first is None:
                grid = (-(-n_problems // threads),)
                launches.append(functools.partial(kernel, grid, (threads,), (table, np.int64(n_problems))))
                continue
            # Each segment of a long problem has a row for its part of the means.
            means, is_split = (
                table[:, first : first + n_sums] if n_sums else table,
                n_segments > 1 and n_sums > 0,
            )
            parts = self._xp.empty((n_problems, n_segments, n_sums), table.dtype) if is_split else means
            numbers = map(
                np.int64, (n_sums if is_split else self.row_length, n_samples, n_segments, *sharing)
            )
            launches.append(
                functools.partial(kernel, (n_problems * n_segments,), (threads,), (*arrays, parts, *numbers))
            )
            launches += [functools.partial(parts.sum, axis=1, out=means)] * is_split
        for launch in launches * times:
            launch()


class CudaTarget:
    identity: tuple[object, ...] = ("cuda",)

    def __init__(self, xp: Namespace) -> None:
        self.xp = xp

    def variant(self, n_samples: int | None) -> int:
        return self.xp.cuda.runtime.getDevice()  # A loaded module belongs to one GPU.

    def empty_planes(self, shape: tuple[int, int, int], dtype: DType) -> Array:
        return self.xp.empty(shape, dtype)

    def compile(self, traced: Trace, variant: int) -> Plan:
        program = cuda_program(traced)
        numbers = kernel_numbers(program)
        stages = [
            (numbers[s], threads_per_block(s), s.first_slot, sum(s.loop_sizes))
            if isinstance(s, Pass)
            else (numbers[s], UPDATE_THREADS, None, 0)
            for s in program.stages
        ]
        return Plan(source=cuda_source(program), row_length=program.n_slots, stages=stages)

    def load(self, layout: Layout, plan: Plan) -> CudaExecutable:
        return CudaExecutable(self.xp, layout, plan)


@functools.cache
def cuda_kernels() -> FusedKernels:
    return FusedKernels(CudaTarget(require_cupy()))
