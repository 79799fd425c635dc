"""The types that the layers share."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Protocol

type Array = Any
type DType = Any
type Namespace = Any
type Fields = dict[str, Array]
type Formula = Callable[..., Any]
"""Branch-free array code, ``formula(xp, signals, *values, **settings)``, for arrays and symbols alike."""


class PerSample(NamedTuple):
    """A value that varies along the samples: (groups, ..., samples). Consecutive problems form a group.

    Like the signals, a formula may only hand it on to `average`.
    """

    array: Array


class SourceStatistic(Hashable, Protocol):
    """Means that need only a function of each source alone, and correlations of its results."""

    @property
    def n_signals(self) -> int:
        """How many signals `pointwise` gives."""

    def pointwise(self, xp: Namespace, sources: Array, /, *values: Array) -> tuple[Array, ...]:
        """Signals of the sources' shape, and last a matrix of means with a row for each source."""

    @property
    def pairs(self) -> tuple[tuple[int, int], ...]:
        """Which signals to correlate. Number 0 is the sources, and those of `pointwise` follow."""


class Kernels(Protocol):
    """A way to evaluate formulas on a stack of problems.

    `signals` is (problems, channels, samples), or None for a formula that reads no samples. Each of `values`
    is a number, an array with one entry a problem, or a `PerSample`. `settings` are fixed when a formula is
    compiled.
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
        """Write ``matrix @ (signals - mean)`` to `out`, which is contiguous, and return it.

        Only kernels that are not fused whole can write a narrower dtype than that of `signals`.
        """

    def map(self, formula: Formula, signals: Array, out: Array, *values: Array) -> Array:
        """Write the signals that a formula makes of each sample to `out`, which is contiguous."""

    def by_source(self, statistic: SourceStatistic, signals: Array, matrix: Array, *values: Array) -> Array:
        """A statistic of ``matrix @ signals``: its correlation matrices, then its means, side by side.

        Each of `values` is a column with an entry for each source.
        """
