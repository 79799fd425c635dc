"""Which method takes which problem of ICA. It depends on the options and on that problem's own data alone."""

import dataclasses

from .._core.backends import namespace
from .._core.interfaces import Array, Evaluator
from .._core.loop import Watch
from .diagnostics import Summary, summarise
from .escape import escape
from .estimate import Estimate
from .models.base import SourceModel
from .models.contrast import CLEAR_EVIDENCE
from .rules import rule_for
from .rules.quasi_newton import quasi_newton
from .sweeps import sweep_problems

_FIRST_SWEEPS = 100  # After these, a source that still looks sub-Gaussian is taken to be so.
_MOST_ESCAPES = 4


@dataclasses.dataclass(frozen=True)
class Strategy:
    method: str
    model: SourceModel
    tol: float
    max_iter: int
    options: tuple[float, ...] = ()
    """The rule's own, such as a step size."""

    def minimise(
        self, kernels: Evaluator, Z: Array, estimate: Estimate, watch: Watch | None = None
    ) -> tuple[Estimate, Summary]:
        summary = None
        if self.method != "auto" or not self.model.has_derivatives:
            estimate, summary = self._sweep(kernels, Z, estimate, watch)
        if summary is None or (self.model.is_adaptive and namespace(Z).any(estimate.running)):
            estimate, summary = self._search(kernels, Z, estimate, watch)
        for _ in range(_MOST_ESCAPES * self.model.is_adaptive):
            if (escaped := escape(kernels, Z, estimate, summary, self.model)) is None:
                break
            estimate, summary = self._search(kernels, Z, escaped, watch)
        return estimate, summary

    def _search(
        self, kernels: Evaluator, Z: Array, estimate: Estimate, watch: Watch | None
    ) -> tuple[Estimate, Summary]:
        estimate = quasi_newton(kernels, Z, estimate, self.model, self.tol, self.max_iter, watch)
        return estimate, summarise(kernels, Z, estimate, self.model)

    def _sweep(
        self, kernels: Evaluator, Z: Array, estimate: Estimate, watch: Watch | None
    ) -> tuple[Estimate, Summary]:
        """With an adaptive model, the problems that hold sub-Gaussian sources are left running."""
        xp, rule = namespace(Z), rule_for(self.method, Z.shape[-2])

        def swept(start: Estimate, limit: int) -> tuple[Estimate, Summary]:
            end = sweep_problems(
                kernels, Z, start, rule, self.model, self.tol, limit, *self.options, watch=watch
            )
            return end, summarise(kernels, Z, end, self.model)

        if not self.model.is_adaptive:
            return swept(estimate, self.max_iter)
        # Gradient steps are so slow that sources may still be mixed, and look sub-Gaussian by chance.
        margin = CLEAR_EVIDENCE if self.method == "natural_gradient" else 0
        is_handed_on = xp.any(estimate.parameters.is_subgaussian > 0, axis=1, keepdims=True)
        is_open = ~is_handed_on
        for limit in (min(_FIRST_SWEEPS, self.max_iter), self.max_iter):
            estimate, summary = swept(estimate._replace(running=is_open), limit)
            lowest = xp.min(summary.evidence, axis=1, keepdims=True)
            is_open = ~estimate.converged & (estimate.n_iter >= limit) & (limit < self.max_iter)
            is_handed_on |= (estimate.converged & (lowest < 0)) | (is_open & (lowest < -margin))
            is_open &= ~is_handed_on
            if limit == self.max_iter or not xp.any(is_open):
                break
        return estimate._replace(running=is_handed_on, converged=estimate.converged & ~is_handed_on), summary
