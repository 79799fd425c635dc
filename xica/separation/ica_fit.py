"""ICA on the engine: from white signals to the fields of an `ICAResult`."""

import dataclasses
from typing import NamedTuple

from .._core.backends import namespace
from .._core.interfaces import Array, Fields, Namespace, Record
from .._core.linalg import is_complex
from .._core.records import mapped
from .._core.stacks import pad
from .._kernels import Kernels
from .components import canonical
from .diagnostics import Summary, without_real_pairs
from .engine import White
from .estimate import Estimate, Plan, outcome
from .history import History
from .start import Start, first_estimate
from .strategy import minimise


class _Described(NamedTuple):
    demixing: Array
    mixing: Array
    minimiser: Array
    scale: Array
    flags: Array
    """Columns: sub-Gaussian, identifiable, and with one peak."""
    objective: Array
    n_iter: Array
    converged: Array
    status: Array


@dataclasses.dataclass(frozen=True)
class ICAFit:
    kernels: Kernels
    plan: Plan
    n_sources: int
    keep_order: bool
    history: bool

    def __call__(self, white: White, start: Start) -> Fields:
        Z, model, whitening = white.signals, self.plan.model, white.whitening
        xp, history = namespace(Z), History(self.kernels, Z, model) if self.history else None
        end = first_estimate(self.kernels, white, start, orthogonal=self.plan.method == "fastica")
        end, summary = minimise(self.kernels, Z, end, self.plan, history)
        if model.is_adaptive and is_complex(xp, Z):
            summary = without_real_pairs(Z, end, summary)
        values = (
            end._replace(running=None),
            summary._replace(evidence=None),
            (whitening.matrix, whitening.inverse),
            self.plan.max_iter,
        )
        settings = {"keep_order": self.keep_order, "is_deficient": white.rank < self.n_sources}
        found = _Described(*self.kernels.run(_described, None, *values, **settings))
        if white.rank == 0:  # The engine's noise was all that there was to fit.
            found = mapped(xp.zeros_like, found)._replace(status=found.status)
        flags = pad(found.flags, self.n_sources, -2)
        return {
            "demixing": pad(found.demixing, self.n_sources, -2),
            "mixing": pad(found.mixing, self.n_sources, -1),
            "_minimiser": pad(found.minimiser, self.n_sources, -2),
            "scale": pad(found.scale, self.n_sources, -1),
            "subgaussian": flags[..., 0],
            "identifiable": flags[..., 1],
            "has_one_peak": flags[..., 2],
            "objective": found.objective,
            "history": history.ending_at(found.objective) if history else found.objective[:, None][:, :0],
            "n_iter": found.n_iter,
            "converged": found.converged,
            "status": found.status,
            "mean": xp.astype(whitening.mean, Z.dtype, copy=False),
            "rank": whitening.rank,
        }


def _described(
    xp: Namespace, _: None, end: Estimate, summary: Summary, matrices: Record, max_iter: int, **settings: bool
) -> _Described:
    is_subgaussian = getattr(end.parameters, "is_subgaussian", xp.zeros_like(summary.cost))
    flags = xp.concat([is_subgaussian, summary.is_identifiable, summary.has_one_peak], axis=-1)
    found, flags = canonical(xp, end.W, matrices, flags, settings["keep_order"])
    objective = xp.sum(summary.cost, axis=-2, keepdims=True) - found.log_determinant
    return _Described(
        xp.astype(found.demixing, end.W.dtype),
        xp.astype(found.mixing, end.W.dtype),
        found.scale * found.demixing,
        xp.astype(found.scale[..., 0], summary.cost.dtype),
        flags > 0,
        xp.astype(objective[..., 0, 0], summary.cost.dtype),
        *outcome(xp, end, max_iter, settings["is_deficient"]),
    )
