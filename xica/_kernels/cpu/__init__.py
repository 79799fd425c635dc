"""Fused kernels on the CPU: traced code as LLVM vector instructions, called from a skeleton of loops."""

import functools

import numpy as np

from ..._core.interfaces import Array, DType, Namespace
from ..fused import FusedKernels
from ..tracing.program import Layout
from ..tracing.schedule import schedule
from ..tracing.tracer import Trace
from .executable import CpuExecutable
from .job import LINE_BYTES, aligned_empty
from .native import machine, vector_registers
from .plan import Plan, compile_program


class CpuTarget:
    def __init__(self, register_bytes: int, n_registers: int) -> None:
        self.xp: Namespace = np
        self._register_bytes = register_bytes
        self.identity: tuple[object, ...] = (register_bytes, n_registers, *machine())
        self._most_sums = 3 * n_registers // 4

    def variant(self, n_samples: int | None) -> int:
        """The most lanes that a vector may have: no more than there are samples."""
        most = self._register_bytes // 4
        return most if n_samples is None else min(most, 1 << (n_samples.bit_length() - 1))

    def empty_planes(self, shape: tuple[int, int, int], dtype: DType) -> Array:
        """Rows of an odd number of cache lines. They are read side by side, so must not share a set."""
        *rows, n_samples = shape
        line = LINE_BYTES // dtype.itemsize
        return aligned_empty((*rows, (-(-n_samples // line) | 1) * line), dtype)[0][..., :n_samples]

    def compile(self, traced: Trace, variant: int) -> Plan:
        lanes = min(variant, self._register_bytes // traced.layout.dtype.itemsize)
        return compile_program(schedule(traced, self._most_sums), lanes)

    def load(self, layout: Layout, plan: Plan) -> CpuExecutable:
        return CpuExecutable(layout, plan)


@functools.cache
def cpu_kernels() -> FusedKernels:
    return FusedKernels(CpuTarget(*vector_registers()))
