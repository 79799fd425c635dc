"""Steps of small mixtures as compiled programs, since a GPU would spend its time on launching array code.

A *step* is ``step(data, runs, *values)``. `data` is as in `runs.total`, and `runs` is a record whose `owners`
say which problem each run belongs to. Values are numbers, or have an entry for each run, as all results do.
"""

import functools
import math
from collections.abc import Callable, Hashable
from typing import Any

from .._core import sizes
from .._core.backends import is_cupy
from .._core.interfaces import Array, Namespace, Record
from .._core.loop import iterate
from .._core.records import leaves, mapped, refilled
from .._core.runs import tile_entries, total
from .._core.samples import average
from .._kernels import ReferenceKernels

type Step = Callable[..., Record]


def fusible(step: Step) -> Step:
    """Marks a step that can be traced. Its result may then come as a flat tuple of arrays."""

    @functools.wraps(step)
    def call(data: Array, runs: Record, *values: Record, **settings: Hashable) -> Record:
        if not is_cupy(data) or not _is_small(data, runs):
            return step(data, runs, *values, **settings)
        from .._kernels.cuda import cuda_kernels

        signals = data.take(runs.owners, axis=0)
        return cuda_kernels().run(_one_run, signals, data.shape[-1], runs, *values, step=step, **settings)

    return call


def _is_small(data: Array, runs: Record) -> bool:
    """Each run gets a copy of its samples. Its largest array holds its parameters."""
    size = max(math.prod(array.shape[1:]) for array in leaves(runs))
    return size <= sizes.MOST_FUSED_PARAMETERS and len(runs.owners) * data[0].size <= tile_entries(data)


class _TracedData:
    """Stands for the data in a trace, which sees one sample of one run."""

    def __init__(self, xp: Namespace, sample: Array, n_samples: Array) -> None:
        self.xp, self.sample, self.shape = xp, sample, (1, sample.shape[0], n_samples)

    def __array_namespace__(self, api_version: str | None = None) -> Namespace:
        return self.xp


def _one_run(xp: Namespace, sample: Array, count: Array, *values: Record, step: Step, **settings: Any) -> Any:
    result = step(_TracedData(xp, sample, count), *mapped(lambda value: value[None], values), **settings)
    return mapped(lambda array: array[0], result)


@total.register
def _traced_total(data: _TracedData, _owners: Array, statistic: Step, _width: int, *values: Record) -> Record:
    means = average(data.sample, lambda sample: statistic(data.xp, sample[None], *values))
    return mapped(lambda mean: data.shape[-1] * mean, means)


def iterate_runs(step: Step, data: Array, state: Record, *numbers: float, steps: int, **settings: Any) -> Any:
    """`iterate` with a step that gives the next state."""

    def formula(_xp: Namespace, _owners: Array, state: Record) -> Record:
        following = step(data, state, *numbers, **settings)
        return following if type(following) is type(state) else refilled(state, following)

    return iterate(ReferenceKernels(), formula, state.owners, state, steps=steps)
