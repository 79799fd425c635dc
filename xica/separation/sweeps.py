"""Sweeps of an update rule under a source model."""

import dataclasses

from .._core.control import choose
from .._core.interfaces import Array, Evaluator, Formula, Namespace, Record
from .._core.linalg import identity, total_power
from .._core.loop import Watch, iterate
from .estimate import Estimate, Plan, is_flat
from .models.base import SourceModel
from .rules import rule_for
from .rules.bound import Bound


def sweep_problems(
    kernels: Evaluator, Z: Array, start: Estimate, plan: Plan, watch: Watch | None
) -> Estimate:
    """Each problem stops on its own."""
    sweep = Sweep(rule_for(plan.method, Z.shape[-2]), plan.model)
    steps = plan.max_iter + (plan.tol > 0)  # Judging the last estimate takes one more.
    values = plan.tol, plan.max_iter, *plan.options
    return iterate(kernels, sweep.advance, Z, start, *values, steps=steps, watch=watch)


@dataclasses.dataclass(frozen=True)
class Sweep:
    """Its public methods are formulas. It compares by value, so that their kernels are found again."""

    rule: Formula
    model: SourceModel

    def advance(
        self, xp: Namespace, Z: Array, now: Estimate, tol: float, max_iter: int, *options: float
    ) -> Estimate:
        following, is_finite, gradient = self._propose(xp, Z, now.W, now.parameters, now.weight, *options)
        converged = now.converged | (now.running & is_finite & is_flat(xp, gradient, tol))
        moves = now.running & ~converged & is_finite & (now.n_iter < max_iter)
        n_iter = xp.where(moves, now.n_iter + 1, now.n_iter)
        W, parameters = choose(xp, moves, following, (now.W, now.parameters))
        return Estimate(moves, converged, n_iter, W, parameters, now.weight)

    def of_bins(self, xp: Namespace, Z: Array, W: Array, parameters: Record) -> tuple[Array, Record, Array]:
        """One sweep in each bin, and its mean squared gradient. A bin that would overflow stays as it is."""
        following, is_finite, gradient = self._propose(xp, Z, W, parameters, None)
        # The diagonal only asks for another scale, which projection back undoes.
        mean_squared_gradient = total_power(xp, gradient * (1 - identity(xp, W))) / W.shape[-1] ** 2
        return *choose(xp, is_finite, following, (W, parameters)), mean_squared_gradient

    def _propose(
        self, xp: Namespace, Z: Array, W: Array, parameters: Record, weight: Record, *options: float
    ) -> Record:
        """The next W and parameters, whether they are finite, and the gradient at this W."""
        parameters = self.model.update(xp, Z, W, parameters)
        proposal, gradient = self.rule(xp, Bound(xp, Z, W, self.model, parameters, weight), *options)
        return self.model.rescale(xp, proposal, parameters), total_power(xp, proposal) < xp.inf, gradient
