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
from .engine import White
from .estimate import Estimate, Plan, has_adapted, outcome
from .history import History
from .identifiability import has_real_partner
from .models.learned import Learned
from .start import Start, first_estimate
from .strategy import minimise


class _Described(NamedTuple):
    demixing: Array
    mixing: Array
    minimiser: Array
    scale: Array
    traits: Array
    """Columns: sub-Gaussian, identifiable and the spikiness. Then the learned density."""
    objective: Array
    n_iter: Array
    converged: Array
    status: Array


@dataclasses.dataclass(frozen=True)
class ICAFit:
    kernels: Kernels
    plan: Plan
    n_sources: int
    n_wanted: int
    """Data of a lower rank is deficient. It is 0 where the data chose the number."""
    keep_order: bool
    history: bool

    def __call__(self, white: White, start: Start) -> Fields:
        Z, model, whitening = white.signals, self.plan.model, white.whitening
        xp, history = namespace(Z), History(self.kernels, Z, model) if self.history else None
        end, summary = minimise(
            self.kernels, Z, first_estimate(self.kernels, white, start, self.plan), self.plan, history
        )
        is_identifiable, is_subgaussian = summary.is_identifiable, None
        if model.is_adaptive:
            is_subgaussian = has_adapted(end) & (
                getattr(end.parameters, "is_subgaussian", -summary.excess) > 0
            )
            if is_complex(xp, Z):
                is_identifiable = xp.where(has_real_partner(Z, end, is_subgaussian), 0.0, is_identifiable)
        values = (
            end._replace(running=None, parameters=None, weight=None),
            summary.cost,
            (is_subgaussian, is_identifiable, summary.spikiness),
            end.parameters if isinstance(model, Learned) else (),
            (whitening.matrix, whitening.inverse),
            self.plan.max_iter,
        )
        settings = {
            "keep_order": self.keep_order,
            "is_deficient": white.rank < self.n_wanted or white.rank == 0,
        }
        found = _Described(*self.kernels.run(_described, None, *values, **settings))
        if white.rank == 0:  # The engine's noise was all that there was to fit.
            found = mapped(xp.zeros_like, found)._replace(status=found.status)
        traits = pad(found.traits, self.n_sources, -2)
        flags = traits[..., :2] > 0
        return {
            "demixing": pad(found.demixing, self.n_sources, -2),
            "mixing": pad(found.mixing, self.n_sources, -1),
            "_minimiser": pad(found.minimiser, self.n_sources, -2),
            "scale": pad(found.scale, self.n_sources, -1),
            "subgaussian": flags[..., 0],
            "identifiable": flags[..., 1],
            "spikiness": traits[..., 2],
            "_density": traits[..., 3:],
            "objective": found.objective,
            "history": history.ending_at(found.objective) if history else found.objective[:, None][:, :0],
            "n_iter": found.n_iter,
            "converged": found.converged,
            "status": found.status,
            "mean": xp.astype(whitening.mean, Z.dtype, copy=False),
            "rank": whitening.rank,
        }


def _described(
    xp: Namespace,
    _: None,
    end: Estimate,
    cost: Array,
    flags: Record,
    density: Record,
    matrices: Record,
    max_iter: int,
    **settings: bool,
) -> _Described:
    flags = [xp.zeros_like(cost) if flag is None else xp.astype(flag, cost.dtype) for flag in flags]
    other = density.mirrored(xp) if density and not is_complex(xp, end.W) else density
    both = [xp.concat([*flags, *own], axis=-1) for own in (density, other)]
    found, traits = canonical(xp, end.W, matrices, both, settings["keep_order"])
    objective = xp.sum(cost, axis=-2, keepdims=True) - found.log_determinant
    return _Described(
        xp.astype(found.demixing, end.W.dtype),
        xp.astype(found.mixing, end.W.dtype),
        found.scale * found.demixing,
        xp.astype(found.scale[..., 0], cost.dtype),
        xp.astype(traits, cost.dtype),
        xp.astype(objective[..., 0, 0], cost.dtype),
        *outcome(xp, end, max_iter, settings["is_deficient"]),
    )
