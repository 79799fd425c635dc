"""IVA and ILRMA on the engine: from white spectra to the fields of an `IVAResult`."""

import dataclasses
import functools

from .._core.backends import namespace
from .._core.control import may_hold
from .._core.interfaces import Array, Fields, Formula, Namespace, PerSample, Record
from .._core.linalg import row_power, to_double
from .._core.loop import iterate
from .._core.records import mapped, refilled, unwrapped
from .._core.stacks import contiguous, flat, grouped, pad
from .._kernels import Kernels, ReferenceKernels
from .components import Components, dewhitened
from .engine import White
from .estimate import Estimate, first_state, outcome
from .models.base import TiedModel
from .rules import rule_for
from .start import Start, first_estimate
from .sweeps import Sweep


@dataclasses.dataclass(frozen=True)
class IVAFit:
    """Its arrays are (recordings, bins or frames, ...), since the bins of a recording stop together."""

    kernels: Kernels
    method: str
    model: TiedModel
    n_sources: int
    tol: float
    max_iter: int
    keeps_scale: bool = False
    """Whether the start is an earlier result, which is continued as it is."""

    def __call__(self, white: White, start: Start) -> Fields:
        Z, count, (mean, *matrices, rank) = white.signals, white.n_recordings, white.whitening
        xp, bins = namespace(Z), grouped(Z, count)
        frames = contiguous(xp.permute_dims(bins, (0, 3, 2, 1)))
        first = first_estimate(
            self.kernels, white, start if self.keeps_scale else self._levelled(white, start)
        )
        W, parameters = unwrapped((first.W, first.parameters), lambda own: grouped(own, count), PerSample)
        # The frames ride along in the state, to be dropped with the rest when a recording stops.
        state = first_state(W, parameters), frames
        end, _ = iterate(ReferenceKernels(), self._advance, bins, state, steps=self.max_iter)

        W, by_frame = _swap_roles((end.W, end.parameters))
        cost = self._run(self.model.frame_cost, frames, W, by_frame, like=0)
        found = Components(
            *self._run(dewhitened, None, end.W, *(grouped(a, count) for a in matrices), like=(0,) * 4)
        )
        volume = xp.astype(xp.mean(found.log_determinant, axis=(1, 2, 3)), cost.dtype)
        n_iter, converged, status = outcome(xp, end, self.max_iter, white.rank < self.n_sources)
        scale = xp.astype(found.scale, cost.dtype)
        return {
            "demixing": self._padded(xp.astype(found.demixing, Z.dtype)),
            "mixing": self._padded(xp.astype(found.mixing, Z.dtype).mT).mT,
            "mean": grouped(xp.astype(mean, Z.dtype), count),
            "scale": self._padded(scale)[..., 0],
            "rank": grouped(rank, count),
            "bases": self._padded(getattr(end.parameters, "bases", scale[..., :0])),
            "activations": self._padded(getattr(by_frame, "activations", cost[..., :0])),
            "objective": xp.mean(xp.sum(cost, axis=(2, 3)), axis=1) - volume,
            "n_iter": n_iter,
            "converged": converged,
            "status": status,
        }

    def _advance(self, xp: Namespace, bins: Array, state: tuple[Estimate, Array]) -> tuple[Estimate, Array]:
        (now, frames), sweep = state, Sweep(rule_for(self.method, bins.shape[-2]), self.model)
        W, by_frame = _swap_roles((now.W, now.parameters))
        own = now.W, _swap_roles(self._run(self.model.update_frames, frames, W, by_frame, like=by_frame))
        own, mean_squared_gradient = self._run(sweep.of_bins, bins, *own, like=(own, 0))
        converged = now.converged | (xp.mean(mean_squared_gradient, axis=1) < self.tol**2)
        if may_hold(converged):
            own = mapped(functools.partial(xp.where, converged[..., None]), (now.W, now.parameters), own)
        return Estimate(~converged, converged, xp.where(converged, now.n_iter, now.n_iter + 1), *own), frames

    def _run(self, formula: Formula, signals: Array, *values: Record, like: Record) -> Record:
        """Run a formula on all bins, or all frames. Its result has the structure of `like`."""
        found = self.kernels.run(formula, *unwrapped((signals, *values), flat, PerSample))
        return refilled(
            like, (grouped(array, (values[0] if signals is None else signals).shape[0]) for array in found)
        )

    def _levelled(self, white: White, start: Start) -> Start:
        """With sources of about unit power, as far as the model leaves their scale free."""
        xp, dewhitening = namespace(white.signals), grouped(white.whitening.inverse, white.n_recordings)
        demixing = to_double(xp, start.demixing)
        variances = row_power(xp, xp.matmul(demixing, dewhitening))
        return start._replace(demixing=demixing / xp.sqrt(self.model.free_scale(xp, variances)))

    def _padded(self, rows: Array) -> Array:
        return pad(rows, self.n_sources, -2)


def _swap_roles(record: Record) -> Record:
    """Values for a pass along the bins, from those for one along the frames. Or the other way."""
    return unwrapped(
        record,
        lambda own: PerSample(namespace(own).moveaxis(own, 1, -1)),
        lambda shared: namespace(shared).moveaxis(shared, -1, 1),
    )
