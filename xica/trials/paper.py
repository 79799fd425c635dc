"""The experiment of the AuxICA paper: how fast six methods converge on three kinds of source."""

import functools
import itertools
import timeit
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .. import datasets, metrics
from .._core.interfaces import Array
from ..ica import ICAResult, auxica, fastica, natural_gradient

_SWEEPS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50)
_GRADIENT_STEPS = (1, 3, 10, 20, 30, 50, 70, 100, 150, 200, 300)
_TIMED_ITERATIONS = 50


class Method(NamedTuple):
    name: str
    separate: Callable[..., ICAResult]
    scored_at: tuple[int, ...]
    tabled_at: tuple[int, ...]


METHODS = (
    Method("AuxICA1", functools.partial(auxica, method="auxica1"), _SWEEPS, (5, 10, 50)),
    Method("AuxICA2", functools.partial(auxica, method="auxica2"), _SWEEPS, (5, 10, 50)),
    Method("FastICA", fastica, _SWEEPS, (50,)),
    *(
        Method(
            f"Gradient {step}", functools.partial(natural_gradient, step_size=step), _GRADIENT_STEPS, (300,)
        )
        for step in (0.05, 0.1, 0.2)
    ),
)
CONDITIONS = tuple(itertools.product(datasets.SOURCES, (2, 6)))


class Curve(NamedTuple):
    source: str
    n_sources: int
    method: Method
    snr: dict[int, Array]
    """Each trial's SNR in dB, by the number of iterations."""
    seconds_per_iteration: float
    """For one trial, as a share of the whole batch's time."""


def run_experiment(n_trials: int = 100, seed: int = 0) -> Iterator[Curve]:
    """One curve for each condition and method. All methods see the same trials."""
    for number, (source, n_sources) in enumerate(CONDITIONS):
        trials = datasets.mixture(
            source, n_sources, n_trials=n_trials, dtype="complex64", seed=(seed, number)
        )
        images = trials.images()
        for method in METHODS:
            run = functools.partial(
                method.separate, trials.signals, contrast="logcosh", tol=0, kernels="fused"
            )
            snr = dict(_scores(run, method.scored_at, images))
            yield Curve(source, n_sources, method, snr, _seconds_per_iteration(run) / n_trials)


def _scores(
    run: Callable[..., ICAResult], counts: tuple[int, ...], images: Array
) -> Iterator[tuple[int, Array]]:
    result = None
    for done, count in itertools.pairwise((0, *counts)):
        result = run(init=result, max_iter=count - done)
        yield count, metrics.snr(result.project_back(), images)


def _seconds_per_iteration(run: Callable[..., ICAResult]) -> float:
    """As in the paper, whitening is left out: every method needs the same."""
    few, many = (
        min(timeit.repeat(functools.partial(run, max_iter=n), number=1, repeat=3))
        for n in (0, _TIMED_ITERATIONS)
    )
    return max(many - few, many / 10) / _TIMED_ITERATIONS  # A stall must not make the time negative.
