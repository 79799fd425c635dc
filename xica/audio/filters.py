"""Demixing filters for one stretch of spectra."""

import dataclasses
from typing import NamedTuple

from .._core.backends import namespace
from .._core.interfaces import Array, Kernels, Namespace, PerSample
from .._core.linalg import identity, row_power, tiny, to_double, with_bits
from .._core.loop import advance, begin, iterate
from .._core.samples import own_threads
from .._core.stacks import join
from .._core.whitening import whiten
from .._kernels import select_kernels
from ..separation.contrasts import LAPLACE
from ..separation.iva_batch import first_estimate, solve_batch
from ..separation.iva_models import GAUSS, LowRank, Spherical
from ..separation.iva_solver import Solver
from ..separation.rules import rule_for
from ..separation.spectra import Demixed, demixed, given_weights, sweep, white_spectra
from ..separation.strategy import Rule
from .alignment import permuted
from .images import SILENCE, aligning_order, around, source_powers, unit_rows_and_images

JOINT_METHODS = ("auxiva", "ilrma")
METHODS = ("auto", "auxica", *JOINT_METHODS)
_SWEEPS_PER_SOURCE, _MOST_SWEEPS = 6, 30
_MOST_REFINING_SWEEPS = 6
_JOINT_SWEEPS = 200
_JOINT_TOL = 3e-3
_LEAST_VARIANCE = 1e-4  # Of a source's mean in its band.


class Filters(NamedTuple):
    """For each bin, in double precision. They give sources of unit power."""

    demixing: Array
    mixing: Array

    def to(self, microphones: tuple[int, ...]) -> Array:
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
class Designer:
    n_sources: int
    method: str
    bin_hz: float
    kernels: str

    def fit(self, X: Array) -> Filters:
        """X is (bins, microphones, frames), without the last bin."""
        X, peak = levelled(X)
        with own_threads(X):
            found = self._fit_jointly(X) if self.method in JOINT_METHODS else self._fit_by_bin(X)
        return Filters(found.demixing / peak, found.mixing * peak)

    def _fit_jointly(self, X: Array) -> Filters:
        model, n_bases = (LowRank(), 2) if self.method == "ilrma" else (Spherical(GAUSS), 0)
        solver = Solver(model, self.n_sources, "auto", _JOINT_TOL, _JOINT_SWEEPS, self.kernels, resumes=False)
        found = solve_batch(solver, X, first_estimate(X, self.n_sources, n_bases, 0, None), None)
        return Filters(*(to_double(namespace(X), found[name]) for name in Filters._fields))

    def _fit_by_bin(self, X: Array) -> Filters:
        """ICA in each bin alone, then one order for all, then sweeps in which neighbours help each other."""
        xp, outer = namespace(X), select_kernels(self.kernels, X)
        Z, whitening = white_spectra(outer, X, whiten(outer, X, center=False), self.n_sources)
        kernels, rule = select_kernels(self.kernels, Z), rule_for("auto", self.n_sources)
        W = xp.broadcast_to(identity(xp, Z), (X.shape[0], self.n_sources, self.n_sources))
        if self.n_sources > 1:
            W = sweep_by_bin(kernels, Z, W, min(_SWEEPS_PER_SOURCE * self.n_sources, _MOST_SWEEPS))
            W = permuted(W, aligning_order(outer, kernels, Z, W, whitening.inverse, self.bin_hz))
            for _ in range(min(self.n_sources + 1, _MOST_REFINING_SWEEPS)):
                (rows,) = outer.run(_half_heard, None, W, whitening.inverse)
                weights = _local_precision(source_powers(kernels, Z, rows))
                W, _ = kernels.run(sweep, Z, W, PerSample(weights), rule=rule, weigh=given_weights)
        found = Demixed(*outer.run(demixed, None, W, whitening.matrix, whitening.inverse))
        return Filters(found.demixing, found.mixing)


def sweep_by_bin(kernels: Kernels, Z: Array, W: Array, count: int) -> Array:
    """AuxICA with the Laplace contrast, in each bin alone."""
    step = Rule(rule_for("auto", W.shape[-2]), LAPLACE)
    return iterate(kernels, advance, Z, begin(W), 0.0, count, steps=count, step=step).estimate


def _half_heard(xp: Namespace, _: None, W: Array, colourer: Array) -> tuple[Array]:
    """Rows halfway between unit power and the level heard: loud neighbours count more, but not alone."""
    unit, images = unit_rows_and_images(xp, W, colourer)
    return (xp.sqrt(xp.sqrt(row_power(xp, images) + SILENCE)) * unit,)


def _local_precision(powers: Array) -> Array:
    """One over each source's variance in a frame, for each group of bins."""
    variance = around(powers)
    mean = namespace(powers).mean(variance, axis=-1, keepdims=True)
    return mean / (variance + _LEAST_VARIANCE * mean)
