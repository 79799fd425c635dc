"""Steps of small mixtures as compiled programs, since a GPU would spend its time on launching array code.

A *step* is ``step(data, owners, *values)``, with the data and owners of `runs.total`. Each value is a number
or has an entry for each run, and so has each result.
"""

import functools
import math
from collections.abc import Callable, Hashable
from typing import Any

from .._core.backends import is_cupy
from .._core.interfaces import Array, Namespace
from .._core.loop import iterate
from .._core.runs import tile_entries, total
from .._core.samples import average
from .._kernels.reference import ReferenceKernels

type Step = Callable[..., Any]

_MOST_PARAMETERS = 16  # Of a run. Each shape is compiled anew, and the code grows with its square or cube.


def fusible(step: Step) -> Step:
    """Marks a step that can be traced. Its first stack of matrices must hold the runs' parameters."""

    @functools.wraps(step)
    def call(data: Array, owners: Array, *values: Array, **settings: Hashable) -> tuple[Array, ...]:
        if is_cupy(data) and owners.shape[0] * math.prod(data.shape[1:]) <= tile_entries(data):
            parameters = next(value for value in values if getattr(value, "ndim", 0) > 2)
            if math.prod(parameters.shape[1:]) <= _MOST_PARAMETERS:
                from .._kernels.cuda import cuda_kernels

                arguments = data.take(owners, axis=0), data.shape[-1], *values
                return cuda_kernels().run(_one_run, *arguments, step=step, **settings)
        return step(data, owners, *values, **settings)

    return call


class _TracedData:
    """Stands for the data in a trace, which sees one sample of one run."""

    def __init__(self, xp: Namespace, sample: Array, n_samples: Array) -> None:
        self.xp, self.sample, self.shape = xp, sample, (1, sample.shape[0], n_samples)

    def __array_namespace__(self, api_version: str | None = None) -> Namespace:
        return self.xp


def _one_run(
    xp: Namespace, sample: Array, n_samples: Array, *values: Array, step: Step, **settings: Any
) -> Any:
    results = step(_TracedData(xp, sample, n_samples), None, *(value[None] for value in values), **settings)
    return tuple(result[0] for result in results)


@total.register
def _traced_total(data: _TracedData, _owners: None, statistic: Step, _width: int, *values: Array) -> Any:
    terms = statistic(data.xp, data.sample[None], *values)
    return tuple(data.shape[-1] * average(data.sample, lambda _, term: term, term) for term in terms)


def iterate_runs(
    step: Step, data: Array, owners: Array, state: Any, *numbers: float, steps: int, **settings: Any
) -> Any:
    """`iterate` with ``step(data, owners, *numbers, *state)``, which gives the fields of the next state."""

    def formula(_: Namespace, owners: Array, *fields: Array) -> Any:
        return step(data, owners, *numbers, *fields, **settings)

    return iterate(ReferenceKernels(owners), formula, owners, state, steps=steps)
