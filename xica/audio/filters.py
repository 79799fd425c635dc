"""Demixing filters for one stretch of spectra."""

import dataclasses
from typing import NamedTuple

import numpy as np

from .._core.backends import move_like, namespace
from .._core.interfaces import Array, Evaluator, Fields, Namespace, PerSample
from .._core.linalg import row_power, tiny, to_double, with_bits
from .._core.records import mapped
from .._core.samples import own_threads
from .._core.stacks import join, pad
from .._kernels import Kernels
from ..separation.components import Components, dewhitened
from ..separation.engine import White, fit_by_rank
from ..separation.estimate import Plan, first_state
from ..separation.iva_fit import IVAFit
from ..separation.models import MODELS, TIED_MODELS
from ..separation.models.low_rank import LowRank
from ..separation.models.spherical import Given, Weights
from ..separation.rules import rule_for
from ..separation.start import Start, first_estimate
from ..separation.sweeps import Sweep, sweep_problems
from .alignment import align, permuted
from .images import SILENCE, heard_rows, smooth_over_frequency, source_powers, unit_rows_and_images

JOINT_METHODS = {"auxiva": TIED_MODELS["gauss"], "ilrma": LowRank(2)}
METHODS = ("auto", "auxica", *JOINT_METHODS)
_SWEEPS_PER_SOURCE, _MOST_SWEEPS = 6, 24
_MOST_REFINING_SWEEPS = 6
_JOINT_SWEEPS = 200
_JOINT_TOL = 3e-3
_LEAST_VARIANCE = 1e-4  # Of a source's mean in its band.


class Filters(NamedTuple):
    """For each bin, in double precision. They give sources of unit power."""

    demixing: Array
    mixing: Array

    def to(self, microphones: list[int]) -> Array:
        """The matrices that give each source as its microphone hears it."""
        gains = [self.mixing[:, microphone, source] for source, microphone in enumerate(microphones)]
        return namespace(self.mixing).stack(gains, axis=1)[..., None] * self.demixing

    def in_order(self, order: Array) -> "Filters":
        xp = namespace(order)
        return Filters(xp.take(self.demixing, order, axis=1), xp.take(self.mixing, order, axis=2))


def with_last_bin(matrices: Array) -> Array:
    """Fits leave out the last bin, so that the others fall into even groups. It borrows a filter."""
    return join([matrices, matrices[-1:, ...]])


def levelled(X: Array) -> tuple[Array, float]:
    """Spectra in single precision with a peak of 1, and the peak that they had."""
    xp = namespace(X)
    peak = float(xp.max(xp.abs(X)))
    if not tiny(xp, X) < peak < xp.inf:
        raise ValueError("The audio is so loud or so faint that its spectra leave the range of its dtype.")
    return with_bits(xp, X * (1 / peak), 32), peak


@dataclasses.dataclass(frozen=True)
class DemixingEstimator:
    n_sources: int
    method: str
    bin_hz: float
    kernels: Kernels

    def fit(self, X: Array, earlier: Filters | None = None) -> Filters:
        """X is (bins, microphones, frames), without the last bin. It goes on from `earlier` filters."""
        (X, peak), (n_bins, n_microphones, n_frames) = levelled(X[None, ...]), X.shape
        fit = self._fit_by_bin
        start = Start(None if earlier is None else earlier.demixing[None, ...] * peak, ())
        if model := JOINT_METHODS.get(self.method):
            fit = IVAFit(self.kernels, "auto", model, self.n_sources, _JOINT_TOL, _JOINT_SWEEPS).__call__
            parameters = model.start(n_bins, self.n_sources, n_frames, 0)
            start = Start(np.eye(self.n_sources, n_microphones), parameters)
            start = mapped(lambda array: move_like(array, X), start.for_each(X, (1,)))
        with own_threads(X):
            found = fit_by_rank(self.kernels, X, self.n_sources, False, fit, start)
        demixing, mixing = (to_double(namespace(X), found[name][0, ...]) for name in Filters._fields)
        return Filters(demixing / peak, mixing * peak)

    def _fit_by_bin(self, white: White, start: Start) -> Fields:
        """ICA in each bin alone, then one order for all, then sweeps in which neighbours help each other."""
        kernels, Z, (_, whitening, dewhitening, _) = self.kernels, white.signals, white.whitening
        W, size = first_estimate(kernels, white, start).W, Z.shape[-2]
        if size > 1:
            if start.demixing is None:
                W = sweep_by_bin(kernels, Z, W, min(_SWEEPS_PER_SOURCE * size, _MOST_SWEEPS))
            W = permuted(W, align(kernels, Z, *heard_rows(kernels, W, dewhitening), self.bin_hz))
            for _ in range(min(size + 1, _MOST_REFINING_SWEEPS)):
                (rows,) = kernels.run(_partial_projection_back, None, W, dewhitening)
                W = sweep_with_weights(kernels, Z, W, _local_precision(source_powers(kernels, Z, rows)))
        found = Components(*kernels.run(dewhitened, None, W, whitening, dewhitening))
        demixing, mixing = pad(found.demixing, self.n_sources, -2), pad(found.mixing, self.n_sources, -1)
        return {"demixing": demixing[None, ...], "mixing": mixing[None, ...]}


def sweep_by_bin(kernels: Evaluator, Z: Array, W: Array, count: int) -> Array:
    """AuxICA with the Laplace contrast, in each bin alone."""
    return sweep_problems(kernels, Z, first_state(W, ()), Plan("auto", MODELS["laplace"], 0.0, count), None).W


def sweep_with_weights(kernels: Evaluator, Z: Array, W: Array, weights: Array) -> Array:
    """One sweep, with (groups, sources, frames) weights that each group of consecutive bins shares."""
    given = Weights(PerSample(weights[:, :, None, :]))
    return kernels.run(Sweep(rule_for("auto", W.shape[-2]), Given()).of_bins, Z, W, given)[0]


def _partial_projection_back(xp: Namespace, _: None, W: Array, dewhitening: Array) -> tuple[Array]:
    """Rows halfway between unit power and the level heard: loud neighbours count more, but not alone."""
    unit, images = unit_rows_and_images(xp, W, dewhitening)
    return (xp.sqrt(xp.sqrt(row_power(xp, images) + SILENCE)) * unit,)


def _local_precision(powers: Array) -> Array:
    """One over each source's variance in a frame, for each group of bins."""
    variance = smooth_over_frequency(powers)
    mean = namespace(powers).mean(variance, axis=-1, keepdims=True)
    return mean / (variance + _LEAST_VARIANCE * mean)
