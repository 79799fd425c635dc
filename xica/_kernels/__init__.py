"""The ways to evaluate a formula, and the one place that picks among them."""

import functools
import math
import warnings
from collections.abc import Hashable
from typing import Any, Literal

import numpy as np

from .._core import sizes
from .._core.backends import is_cupy, namespace
from .._core.checks import check_choice
from .._core.interfaces import Array, Formula, Record
from .._core.records import leaves
from .._core.samples import product
from .._core.threads import compiling
from .reference import CompilerError
from .reference import ReferenceKernels as ReferenceKernels

type KernelChoice = Literal["auto", "fused", "reference"]
KERNELS = ("auto", "fused", "reference")

_FALLING_BACK = "xica cannot compile its kernels, and runs several times slower as plain array code."
_failures: dict[bool, CompilerError] = {}
"""The first in this process, by whether it was on the GPU."""


class Kernels:
    """An `Evaluator` that hands each formula to the kernels that suit its arrays' library and shape."""

    def __init__(self, choice: str, is_long_job: bool = False, has_many_formulas: bool = False) -> None:
        """A long job repays any compiling, however small each of its calls."""
        self._quick_row = sizes.QUICKLY_COMPILED_ROWS[has_many_formulas]
        self._is_long_job = is_long_job or choice == "fused"
        self.choice = choice
        """It becomes "reference" if the compiler fails."""
        self._wide: dict[bool, Any] = {}

    @property
    def name(self) -> str:
        return "reference" if self.choice == "reference" else "fused"

    def run(
        self, formula: Formula, signals: Array | None, *values: Record, **settings: Hashable
    ) -> tuple[Array, ...]:
        return self._call("run", formula, signals, *values, **settings)

    def repeat(
        self, formula: Formula, signals: Array, state: Record, *values: Record, times: int, **settings: Any
    ) -> Record:
        return self._call("repeat", formula, signals, state, *values, times=times, **settings)

    def map(self, formula: Formula, signals: Array, out: Array, *values: Array) -> Array:
        return self._call("map", formula, signals, out, *values)

    def steps_between_looks(self, signals: Array) -> int:
        if self._compiles(signals) and self._is_fused_whole(signals, (), is_loop=True):
            return sizes.FUSED_STEPS_BETWEEN_LOOKS
        return ReferenceKernels().steps_between_looks(signals)

    def transform(self, matrix: Array, signals: Array, mean: Array = None, out: Array = None) -> Array:
        """``matrix @ (signals - mean)`` in the signals' dtype, and in `out` if there is one."""
        xp, shape = namespace(signals), (*matrix.shape[:2], signals.shape[-1])
        out = xp.empty(shape, dtype=signals.dtype, device=signals.device) if out is None else out
        return self.map(
            product, signals, out, matrix, xp.zeros_like(signals[..., :1]) if mean is None else mean
        )

    def _call(self, task: str, formula: Formula, signals: Array, *values: Record, **settings: Any) -> Any:
        like = leaves(values)[0] if signals is None else signals
        if self._compiles(like):
            try:
                fused, wide = _compilers(on_gpu := is_cupy(like))
                if not self._is_fused_whole(signals, values, is_loop=task == "repeat"):
                    fused = self._wide.get(on_gpu) or self._wide.setdefault(on_gpu, wide(fused))
                return getattr(fused, task)(formula, signals, *values, **settings)
            except CompilerError as error:
                if self.choice == "fused":
                    raise
                self.choice = "reference"
                if _failures.setdefault(is_cupy(like), error) is error:
                    warnings.warn(f"{_FALLING_BACK} {error}", RuntimeWarning, stacklevel=2)
        return getattr(ReferenceKernels(), task)(formula, signals, *values, **settings)

    def _compiles(self, like: Array) -> bool:
        if self.choice == "auto" and is_cupy(like) in _failures:
            self.choice = "reference"
        return self.choice != "reference" and (isinstance(like, np.ndarray) or is_cupy(like))

    def _is_fused_whole(self, signals: Array | None, values: Record, is_loop: bool) -> bool:
        """Formulas on many channels take long to compile, so there must be enough work for them."""
        arrays = [signals] if signals is not None else [a for a in leaves(values) if hasattr(a, "shape")]
        size = max([array.shape[1] for array in arrays if array.ndim > 1], default=1)
        if size > sizes.MAX_FUSED_CHANNELS:
            return False
        row = size * (1 + any(array.dtype.kind == "c" for array in arrays))
        if self._is_long_job or row <= (sizes.QUICKLY_COMPILED_LOOP_ROW if is_loop else self._quick_row):
            return True
        work = max(math.prod(a.shape) for a in arrays)
        if signals is None and size <= sizes.FEW_CHANNELS:  # LAPACK would take these matrices one at a time.
            work = max(work, sizes.ENTRIES_PER_LAPACK_CALL * max(len(a) for a in arrays if a.ndim))
        # Array code on a GPU spends its time on launches, however little the work.
        is_launch_bound = is_cupy(arrays[0]) and (signals is not None or size <= sizes.FEW_CHANNELS)
        return is_launch_bound or work >= sizes.FEWEST_COMPILED_ENTRIES


@functools.cache
def _compilers(for_gpu: bool) -> tuple[Any, Any]:
    """The kernels that fuse a whole formula, and the class of those for many channels."""
    with compiling, CompilerError.wrapping():  # A child forked during these imports could never finish them.
        if for_gpu:
            from .cuda import cuda_kernels
            from .wide import GpuWideKernels

            return cuda_kernels(), GpuWideKernels
        from .cpu import cpu_kernels
        from .cpu.tiled import TiledKernels

        return cpu_kernels(), TiledKernels


def resolve_kernels(
    choice: str, like: Array, n_swept: int = 1, user_functions: Record = (), has_many_formulas: bool = False
) -> Kernels:
    """Check a choice against a job. "auto" steps aside for what cannot be fused.

    `like` is an array where the work runs, and `n_swept` the number of sources in any named rule.
    """
    check_choice("kernels", choice, KERNELS)
    obstacle = None
    if user_functions and choice != "reference":
        from .tracing.tracer import tracing_error

        if error := next(filter(None, map(tracing_error, user_functions)), None):
            obstacle = f"a function of yours cannot be traced: {error}"
    if n_swept > sizes.MAX_FUSED_CHANNELS:
        obstacle = f"with this method they take at most {sizes.MAX_FUSED_CHANNELS} sources, not {n_swept}"
    if not (isinstance(like, np.ndarray) or is_cupy(like)):
        obstacle = "they take NumPy and CuPy arrays, so other arrays need a `backend`"
    if obstacle and choice == "fused":
        raise ValueError(f'The fused kernels cannot run: {obstacle}. Use kernels="auto".')
    return Kernels("reference" if obstacle else choice, has_many_formulas=has_many_formulas)
