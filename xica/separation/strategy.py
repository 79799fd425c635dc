"""Which method takes which problem of ICA. It depends on the options and on that problem's own data alone."""

from .._core.backends import namespace
from .._core.interfaces import Array, Evaluator, Formula
from .._core.loop import Watch
from .diagnostics import Summary, summarise
from .escape import escape
from .estimate import Estimate, Plan
from .models.contrast import CLEAR_EVIDENCE
from .rules.quasi_newton import quasi_newton
from .sweeps import sweep_problems

_FIRST_SWEEPS = 100  # After these, a source that still looks sub-Gaussian is taken to be so.
_MOST_ESCAPES = 4


def minimise(
    kernels: Evaluator, Z: Array, estimate: Estimate, plan: Plan, watch: Watch | None
) -> tuple[Estimate, Summary]:
    def search(start: Estimate, known: Summary | None = None) -> tuple[Estimate, Summary]:
        end, cost = quasi_newton(kernels, Z, start, plan, watch)
        cost = cost if known is None else namespace(Z).where(start.running, cost, known.cost)
        return end, summarise(kernels, Z, end, plan.model, cost)

    def sweep(start: Estimate, limit: int) -> tuple[Estimate, Summary]:
        end = sweep_problems(kernels, Z, start, plan._replace(max_iter=limit), watch)
        return end, summarise(kernels, Z, end, plan.model)

    if plan.method == "auto" and plan.model.has_derivatives:
        estimate, summary = search(estimate)
    elif not plan.model.is_adaptive:
        return sweep(estimate, plan.max_iter)
    else:
        estimate, summary = _sweep_while_suited(sweep, estimate, plan)
        if namespace(Z).any(estimate.running):
            estimate, summary = search(estimate, summary)
    for _ in range(_MOST_ESCAPES * plan.model.is_adaptive):
        if (escaped := escape(kernels, Z, estimate, summary, plan.model)) is None:
            break
        estimate, summary = search(escaped, summary)
    return estimate, summary


def _sweep_while_suited(sweep: Formula, estimate: Estimate, plan: Plan) -> tuple[Estimate, Summary]:
    """The problems that hold sub-Gaussian sources, which no sweep can separate, are left running."""
    xp = namespace(estimate.W)
    # Gradient steps are so slow that sources may still be mixed, and look sub-Gaussian by chance.
    margin = CLEAR_EVIDENCE if plan.method == "natural_gradient" else 0
    is_handed_on = xp.any(estimate.parameters.is_subgaussian > 0, axis=1, keepdims=True)
    is_open = ~is_handed_on
    for limit in (min(_FIRST_SWEEPS, plan.max_iter), plan.max_iter):
        estimate, summary = sweep(estimate._replace(running=is_open), limit)
        lowest = xp.min(summary.evidence, axis=1, keepdims=True)
        is_open = ~estimate.converged & (estimate.n_iter >= limit) & (limit < plan.max_iter)
        is_handed_on |= (estimate.converged & (lowest < 0)) | (is_open & (lowest < -margin))
        is_open &= ~is_handed_on
        if limit == plan.max_iter or not xp.any(is_open):
            break
    return estimate._replace(running=is_handed_on, converged=estimate.converged & ~is_handed_on), summary
