"""Fused kernels on the GPU: traced code as CUDA C++, compiled and cached by CuPy."""

import functools
from collections.abc import Callable
from typing import TypedDict

import numpy as np

from ..._core.backends import require_cupy
from ..._core.interfaces import Array, DType, Namespace
from ..fused import FusedKernels
from ..tracing import Layout, Pass, Program, Trace, schedule
from .source import OPTIONS, SEGMENT, UPDATE_THREADS, cuda_source, kernel_numbers, threads_per_block

# As many sums as fit a thread's registers beside the other values, by the bytes of one.
_MOST_SUMS = {4: 72, 8: 64}


def cuda_program(traced: Trace) -> Program:
    return schedule(traced, _MOST_SUMS[traced.layout.dtype.itemsize])


class Plan(TypedDict):
    source: str
    row_length: int
    stages: list[tuple[int, int, tuple[int, int] | None]]
    """The kernel's number, the threads of a block, and for a pass the first slot of its means and their number."""


class CudaExecutable:
    """Launches one kernel a stage, and never waits for the device."""

    def __init__(self, xp: Namespace, layout: Layout, plan: Plan) -> None:
        self.layout, self.row_length = layout, plan["row_length"]
        self._xp = xp
        module = xp.RawModule(code=plan["source"], options=OPTIONS)
        self._stages = [
            (
                module.get_function(f"stage{number}"),
                (threads,),
                slice(means[0], sum(means)) if means else None,
            )
            for number, threads, means in plan["stages"]
        ]

    def __call__(
        self, table: Array, signals: Array | None, given: Array | None, out: Array | None, times: int
    ) -> None:
        launches = [self._prepare(*stage, table, signals, given, out) for stage in self._stages]
        for _ in range(times):
            for launch in launches:
                launch()

    def _prepare(
        self,
        kernel: Callable[..., None],
        block: tuple[int],
        slots: slice | None,
        table: Array,
        signals: Array,
        given: Array | None,
        out: Array | None,
    ) -> Callable[[], None]:
        n_problems = len(table)
        if slots is None:
            grid = (-(-n_problems // UPDATE_THREADS),)
            return functools.partial(kernel, grid, block, (table, np.int64(n_problems)))
        n_samples, n_sums = signals.shape[-1], slots.stop - slots.start
        n_segments = -(-n_samples // SEGMENT)
        means = table[:, slots] if n_sums else table
        is_split = n_segments > 1 and n_sums > 0
        parts = self._xp.empty((n_problems, n_segments, n_sums), table.dtype) if is_split else means
        sharing = (1, 0) if given is None else (n_problems // len(given), given.size // len(given))
        sizes = map(np.int64, (n_sums if is_split else self.row_length, n_samples, n_segments, *sharing))
        arguments = (table, signals, *(signals if x is None else x for x in (given, out)), parts, *sizes)

        def launch() -> None:
            kernel((n_problems * n_segments,), block, arguments)
            if is_split:
                parts.sum(axis=1, out=means)

        return launch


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
            (
                numbers[stage],
                threads_per_block(stage),
                (stage.first_slot, sum(stage.loop_sizes)) if isinstance(stage, Pass) else None,
            )
            for stage in program.stages
        ]
        return Plan(source=cuda_source(program), row_length=program.n_slots, stages=stages)

    def load(self, layout: Layout, plan: Plan) -> CudaExecutable:
        return CudaExecutable(self.xp, layout, plan)


@functools.cache
def cuda_kernels() -> FusedKernels:
    return FusedKernels(CudaTarget(require_cupy()))
