"""Drawing and mixing a batch of trials on the device.

A condition's trials are cut into batches at fixed places, and a batch is always computed whole. Rounding can
depend on a problem's neighbours and their number; this way a trial has the same ones in every run.
"""

from typing import NamedTuple

import numpy as np

from .._core.backends import load, namespace
from .._core.interfaces import Array, Namespace
from .._core.linalg import adjoint, diagonal, identity, to_double
from .._core.samples import average, covariance, sample_mean
from .._kernels import Kernels
from .sources import Source
from .spec import Condition

# A CPU thread's batch stays in the cache. A GPU's makes each launch outlast the Python around it.
_BATCH_ENTRIES = {"numpy": 2**20 + 2**18, "cupy": 2**26 + 2**24}
_MATRICES_AS_SAMPLES = 32  # Per source: a trial's small matrices weigh as much as this many samples.


class Batch(NamedTuple):
    """``signals = mixing @ latents``. The latents are the sources and then any noise, at unit variance."""

    signals: Array
    latents: Array
    mixing: Array
    mean: Array
    moments: Array
    """``E[latents latents^H]``."""


def trial_entries(condition: Condition) -> int:
    return condition.n_sources * (condition.n_samples + _MATRICES_AS_SAMPLES * condition.n_sources)


def batch_size(condition: Condition, backend: str) -> int:
    """Of a full batch: a power of two. Scores depend on it in their last digits."""
    return 1 << max((_BATCH_ENTRIES[backend] // trial_entries(condition)).bit_length() - 1, 0)


def batch_holding(condition: Condition, trial: int, backend: str) -> range:
    """A GPU's first batch is as large as a CPU's. Each next one doubles the total, until they are full."""
    power_below = (1 << trial.bit_length()) // 2
    size = min(max(power_below, batch_size(condition, "numpy")), batch_size(condition, backend))
    return range(start := trial - trial % size, start + size)


def draw_batch(condition: Condition, trial: int, backend: str) -> Batch:
    """The batch that holds a trial."""
    xp, trials = namespace(load(np.empty(0), backend)), batch_holding(condition, trial, backend)
    size, n_sources, dtype = len(trials), condition.n_sources, condition.dtype
    first, normal = trials.start, Source("gaussian" if dtype.kind == "c" else "real_gaussian")
    latents = xp.empty((size, n_sources * (2 if condition.noise else 1), condition.n_samples), dtype=dtype)
    mixing = xp.empty((size, n_sources, n_sources), dtype=dtype)
    condition.source.fill(latents[:, :n_sources], condition.key("sources"), first)
    normal.fill(mixing, condition.key("mixing"), first)
    if condition.noise:
        normal.fill(latents[:, n_sources:], condition.key("noise"), first)

    kernels = Kernels("auto", is_long_job=True)
    mean, moments = (to_double(xp, array) for array in kernels.run(_moments, latents))
    if condition.noise:
        powers = diagonal(xp, mixing @ moments[:, :n_sources, :n_sources] @ adjoint(xp, mixing))
        level = condition.noise * xp.sqrt(xp.mean(powers, axis=-2, keepdims=True))
        mixing = xp.concat([mixing, (level * identity(xp, mixing)).astype(dtype)], axis=-1)
    signals = xp.empty((size, n_sources, condition.n_samples), dtype=dtype)
    kernels.transform(mixing, latents, xp.zeros_like(latents[..., :1]), signals)
    return Batch(signals, latents, mixing, mean, moments)


def _moments(xp: Namespace, latents: Array) -> tuple[Array, Array]:
    return average(latents, lambda x: sample_mean(xp, x)), average(latents, lambda x: covariance(xp, x))
