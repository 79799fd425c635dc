"""One chunk of recordings, from spectra to sources, without leaving its device."""

import dataclasses
from typing import NamedTuple

from .._core.backends import namespace, to_numpy
from .._core.interfaces import Array, Kernels, Namespace
from .._core.linalg import row_power, to_double
from .._core.loop import State, begin, iterate
from .._core.samples import own_threads
from .._core.stacks import pad
from .._core.whitening import whiten
from .._kernels import ReferenceKernels, select_kernels
from .iva_models import Estimate, Model
from .rules import rule_for
from .spectra import Demixed, by_frame, demixed, flat, grouped, product, white_spectra
from .start import whitened_start


class _Progress(NamedTuple):
    """The loop's state, an entry a recording. The frames ride along, to be dropped with the rest."""

    running: Array
    converged: Array
    n_iter: Array
    W: Array
    bases: Array
    activations: Array
    frames: Array


@dataclasses.dataclass
class Solver:
    model: Model
    n_sources: int
    method: str
    tol: float
    max_iter: int
    kernels: str
    resumes: bool
    """Whether the start is an earlier result, whose scale is kept."""
    has_run_fused: bool = False

    def solve(self, X: Array, start: Estimate) -> dict[str, Array]:
        """The fields of a result. `start` is in the channels' coordinates."""
        xp, count, stack = namespace(X), X.shape[0], flat(X)
        outer = select_kernels(self.kernels, stack)
        with own_threads(stack):
            whitening = whiten(outer, stack, center=False)
            # Sources that no bin holds would only cost time.
            size = min(max(int(to_numpy(whitening.rank).max()), 1), self.n_sources)
            Z, (mean, whitener, colourer, rank) = white_spectra(outer, stack, whitening, size)
            frames = by_frame(grouped(Z, count))

            kernels = select_kernels(self.kernels, Z)
            if kernels.name in ("fused", "parts"):
                self.has_run_fused = True
            W = xp.astype(self._first_rows(outer, start.W[:, :, :size, :], colourer), X.dtype)
            factors = (factor[:, :, :size, :] for factor in start[1:])
            end = self._minimise(kernels, grouped(Z, count), frames, Estimate(W, *factors))
            estimate = Estimate(*end[3:6])
            found = Demixed(*outer.run(demixed, None, flat(end.W), whitener, colourer))
            demixing = pad(xp.astype(found.demixing, X.dtype), self.n_sources, -2)
            sources = product(outer, demixing, stack)
            cost = xp.mean(grouped(self.model.cost(kernels, frames, estimate), count), axis=1)

        state, is_deficient = State(*end[:4]), xp.max(grouped(rank, count), axis=1) < self.n_sources
        per_bin = {
            "sources": sources,
            "demixing": demixing,
            "mixing": pad(xp.astype(found.mixing, X.dtype), self.n_sources, -1),
            "mean": xp.astype(mean, X.dtype),
            "scale": pad(xp.astype(found.scale, cost.dtype), self.n_sources, -1),
            "rank": rank,
        }
        return {name: grouped(array, count) for name, array in per_bin.items()} | {
            "bases": pad(end.bases, self.n_sources, -2),
            "activations": pad(end.activations, self.n_sources, -2),
            "objective": cost - xp.astype(xp.mean(grouped(found.log_determinant, count), axis=1), cost.dtype),
            "n_iter": xp.astype(end.n_iter, xp.int64),
            "converged": end.converged,
            "status": xp.where(is_deficient, state.status(True), state.status(False)),
        }

    def _first_rows(self, kernels: Kernels, demixing: Array, colourer: Array) -> Array:
        xp, count = namespace(colourer), demixing.shape[0]
        demixing = to_double(xp, demixing)
        if not self.resumes:
            variances = grouped(row_power(xp, xp.matmul(flat(demixing), colourer)), count)
            demixing = demixing / xp.sqrt(self.model.free_scale(variances))
        return grouped(
            kernels.run(whitened_start, None, flat(demixing), colourer, orthogonal=False)[0], count
        )

    def _minimise(self, kernels: Kernels, bins: Array, frames: Array, start: Estimate) -> _Progress:
        rule = rule_for(self.method, bins.shape[-2])

        def step(xp: Namespace, bins: Array, *state: Array) -> _Progress:
            running, converged, n_iter, *now, frames = state
            following, steepness = self.model.step(kernels, bins, frames, Estimate(*now), rule)
            is_flat = xp.mean(grouped(steepness, bins.shape[0]), axis=1) < self.tol**2
            converged, running = converged | (running & is_flat), running & ~is_flat
            if not xp.all(running):
                moves = running[:, None, None, None]
                following = Estimate(*(xp.where(moves, *pair) for pair in zip(following, now, strict=True)))
            return _Progress(running, converged, xp.where(running, n_iter + 1, n_iter), *following, frames)

        state = _Progress(*begin(start.W), start.bases, start.activations, frames)
        return iterate(ReferenceKernels(bins), step, bins, state, steps=self.max_iter)
