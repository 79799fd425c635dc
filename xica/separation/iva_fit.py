"""IVA and ILRMA on the engine: from white spectra to the fields of an `IVAResult`."""

import dataclasses

from .._core.backends import namespace
from .._core.interfaces import Array, Fields, PerSample
from .._core.linalg import row_power, to_double
from .._core.records import unwrapped
from .._core.stacks import contiguous, flat, grouped, pad
from .._kernels import Kernels
from .components import Components, dewhitened
from .engine import White
from .estimate import first_state, outcome
from .models.base import TiedModel
from .rules import rule_for
from .start import Start, first_estimate
from .sweeps import run_grouped, swap_roles, sweep_recordings


@dataclasses.dataclass(frozen=True)
class IVAFit:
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
        first = first_state(W, parameters)
        rule = rule_for(self.method, Z.shape[-2])
        end = sweep_recordings(self.kernels, bins, frames, first, rule, self.model, self.tol, self.max_iter)

        W, by_frame = swap_roles((end.W, end.parameters))
        cost = run_grouped(self.kernels, self.model.frame_cost, frames, W, by_frame, like=0)
        found = Components(
            *(grouped(a, count) for a in self.kernels.run(dewhitened, None, flat(end.W), *matrices))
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

    def _levelled(self, white: White, start: Start) -> Start:
        """With sources of about unit power, as far as the model leaves their scale free."""
        xp, dewhitening = namespace(white.signals), grouped(white.whitening.inverse, white.n_recordings)
        demixing = to_double(xp, start.demixing)
        variances = row_power(xp, xp.matmul(demixing, dewhitening))
        return start._replace(demixing=demixing / xp.sqrt(self.model.free_scale(xp, variances)))

    def _padded(self, rows: Array) -> Array:
        return pad(rows, self.n_sources, -2)
