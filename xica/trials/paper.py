"""The experiment of the AuxICA paper: how fast six methods converge on three kinds of source."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._core.backends import resolve_backend, to_numpy
from .._core.interfaces import Fields
from .._kernels import Kernels
from ..datasets import SOURCES
from ..separation.engine import White, fit_by_rank
from .api import with_defaults
from .generation import batch_size, draw_batch
from .methods import Method
from .separation import separate
from .spec import checked_spec

EXPERIMENT: dict[str, Any] = {
    "methods": [
        {"name": "AuxICA1", "method": "auxica1"},
        {"name": "AuxICA2", "method": "auxica2"},
        {"name": "FastICA", "method": "fastica"},
        *(
            {"name": f"Gradient {step}", "method": "natural_gradient", "step_size": step, "max_iter": 300}
            for step in (0.05, 0.1, 0.2)
        ),
    ],
    "sources": SOURCES,
    "n_sources": (2, 6),
    "n_samples": 1000,
    "contrast": "logcosh",
    "max_iter": 50,
    "tol": 0,
    "score_at": (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300),
}
"""Options for `run_trials`."""

_TIMED_ITERATIONS, _ROUNDS = 40, 5


def iteration_times(backend: str) -> Iterator[dict[str, Any]]:
    """For each K and method, the seconds that an iteration takes, per trial of a batch.

    The kernels do not branch, so neither the source nor the step size matters. On the CPU it is processor
    time, which other programs and the number of cores hardly change.
    """
    spec = checked_spec(with_defaults(EXPERIMENT | {"sources": "stationary"}))
    device = str(resolve_backend(backend))
    clock = time.process_time if device == "numpy" else time.perf_counter
    methods = [method for method in spec.methods if isinstance(method, Method)]
    rules = {method.method: method for method in methods}
    batches: list[White] = []

    def keep(white: White, _: object) -> Fields:
        batches.append(white)
        return {}

    for condition in spec.conditions:
        full_batch = draw_batch(condition, batch_size(condition, device), device)
        fit_by_rank(Kernels("auto"), full_batch.signals, condition.n_sources, None, keep)
        white = batches[-1]  # Those of full rank.
        rounds = [[_seconds(rule, white, clock) for rule in rules.values()] for _ in range(_ROUNDS)]
        few, many = np.min(rounds, axis=0).T
        # The set-up that all methods share is subtracted. The bound guards against a stall in its timing.
        seconds = np.maximum(many - few, many / 2) / _TIMED_ITERATIONS / white.n_recordings
        each = dict(zip(rules, seconds, strict=True))
        for method in methods:
            yield {"n_sources": condition.n_sources, "method": method.name, "seconds": each[method.method]}


@np.errstate(all="ignore")
def _seconds(method: Method, white: White, clock: Callable[[], float]) -> list[float]:
    """For a call without iterations, and for one with `_TIMED_ITERATIONS`."""
    marks = [clock()]
    for n_iter in (0, _TIMED_ITERATIONS):
        state, _ = separate(method._replace(max_iter=n_iter), white, ())
        to_numpy(state.n_iter)  # Waits for the device.
        marks.append(clock())
    return np.diff(marks).tolist()
