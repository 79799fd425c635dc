"""The types that the layers share."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Protocol

type Array = Any
type DType = Any
type Namespace = Any
type Fields = dict[str, Array]
type Record = Any
"""An array, or a tuple of records: usually a named one. A number or None may stand for an array."""
type Formula = Callable[..., Any]
"""Branch-free array code, ``formula(xp, signals, *values, **settings)``, for arrays and symbols alike."""


class PerSample(NamedTuple):
    """A value that varies along the samples: (groups, ..., samples). Consecutive problems form a group.

    Like the signals, a formula may only hand it on to `average`.
    """

    array: Array


class SourceStatistic(Hashable, Protocol):
    """Means that need only a function of each source alone, and correlations of its results."""

    def pointwise(self, xp: Namespace, sources: Array, /, *values: Record) -> Record:
        """Signals to correlate, and terms to average. All have the sources' shape."""

    @property
    def pairs(self) -> tuple[tuple[int, int], ...]:
        """Which signals to correlate. Number 0 is the sources, and those of `pointwise` follow.

        The first of a pair takes the samples' weights, so it may not be the second of any.
        """


class Evaluator(Protocol):
    """A way to evaluate formulas on a stack of problems.

    `signals` is (problems, channels, samples), or None for a formula that reads no samples. `values` are
    records of numbers, of arrays with one entry a problem, and of `PerSample` values. `settings` are fixed
    when a formula is compiled.
    """

    def run(
        self, formula: Formula, signals: Array | None, *values: Record, **settings: Hashable
    ) -> tuple[Array, ...]:
        """The per-problem arrays of the record that a formula returns, in order."""

    def repeat(
        self, formula: Formula, signals: Array, state: Record, *values: Record, times: int, **settings: Any
    ) -> Record:
        """Feed a formula its own result. Problems whose first array in `state` is false may be skipped."""

    def map(self, formula: Formula, signals: Array, out: Array, *values: Array) -> Array:
        """Write the signals that a formula makes of each sample to `out`, which is contiguous."""

    def steps_between_looks(self, signals: Array) -> int:
        """How often a loop should repeat its formula before it asks which problems still run."""
