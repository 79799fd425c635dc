"""The ways to evaluate a formula, and the one place that picks among them."""

import math

import numpy as np

from .._core.backends import is_cupy
from .._core.checks import check_choice
from .._core.interfaces import Array, Formula, Kernels
from .._core.parts import MAX_CHANNELS_IN_PARTS
from .._core.threads import compiling
from .reference import ReferenceKernels
from .wide import WideKernels

__all__ = ["KERNELS", "MAX_FUSED_CHANNELS", "ReferenceKernels", "resolve_kernels", "select_kernels"]

KERNELS = ("auto", "fused", "reference")
MAX_FUSED_CHANNELS = 8
# Plain NumPy solves anything smaller in about the time that loading the compiler takes.
_FEWEST_FUSED_ENTRIES = 100_000


def select_kernels(choice: str, signals: Array) -> Kernels:
    """The kernels for one stack of signals. The choice depends on its library and shape alone."""
    is_worthwhile = choice == "fused" or math.prod(signals.shape) >= _FEWEST_FUSED_ENTRIES
    is_narrow = signals.shape[-2] <= MAX_FUSED_CHANNELS
    if choice != "reference" and is_cupy(signals):
        from .cuda import cuda_kernels

        return cuda_kernels() if is_narrow else WideKernels(signals, cuda_kernels())
    if choice != "reference" and isinstance(signals, np.ndarray) and is_worthwhile:
        with compiling:  # A child forked while the compiler loads could never finish loading it.
            from .cpu import PartKernels, TiledKernels, cpu_kernels

            fused = cpu_kernels()
        wide = PartKernels if signals.shape[-2] <= MAX_CHANNELS_IN_PARTS else TiledKernels
        return fused if is_narrow else wide(signals, fused)
    return ReferenceKernels(signals)


def resolve_kernels(choice: str, signals: Array, n_swept: int, user_functions: list[Formula]) -> str:
    """Check a choice against a job. "auto" steps aside for a function that cannot be traced.

    `n_swept` is the number of sources in any formula that has a sweep.
    """
    check_choice("kernels", choice, KERNELS)
    obstacle = None
    if user_functions and choice != "reference":
        from .tracing import tracing_error

        if error := next(filter(None, map(tracing_error, user_functions)), None):
            obstacle = f"a function of yours cannot be traced: {error}"
    if choice != "fused":
        return "reference" if obstacle else choice
    if n_swept > (most := MAX_FUSED_CHANNELS if is_cupy(signals) else MAX_CHANNELS_IN_PARTS):
        obstacle = f"with this method they take at most {most} sources, not {n_swept}"
    if not (isinstance(signals, np.ndarray) or is_cupy(signals)):
        obstacle = "they take NumPy and CuPy arrays, so other arrays need a `backend`"
    if obstacle:
        raise ValueError(f'The fused kernels cannot run: {obstacle}. Use kernels="auto".')
    return choice
