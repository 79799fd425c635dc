"""The types that the layers share."""

from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeAlias

Array: TypeAlias = Any
DType: TypeAlias = Any
Namespace: TypeAlias = Any
Formula: TypeAlias = Callable[..., Any]
"""Branch-free array code, ``formula(xp, signals, *values, **settings)``, for arrays and symbols alike."""


class Kernels(Protocol):
    """A way to evaluate formulas on a stack of problems.

    `signals` is (problems, channels, samples), or None for a formula that reads no samples. Each of `values`
    is a number or an array with one entry a problem. `settings` are fixed when a formula is compiled.
    """

    name: str
    steps_between_looks: int

    def run(
        self, formula: Formula, signals: Array | None, *values: Array | float, **settings: Hashable
    ) -> tuple[Array, ...]:
        """Evaluate a formula that returns a tuple of per-problem arrays."""

    def repeat(
        self,
        formula: Formula,
        signals: Array,
        state: tuple[Array, ...],
        *values: Array | float,
        times: int,
        **settings: Hashable,
    ) -> tuple[Array, ...]:
        """Feed a formula its own result. Problems whose ``state[0]`` is false may be skipped."""

    def transform(self, matrix: Array, signals: Array, mean: Array, out: Array) -> Array:
        """Write ``matrix @ (signals - mean)`` to `out`, which is contiguous, and return it."""
