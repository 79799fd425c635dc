"""Which method takes which problem of ICA. It depends on the options and on that problem's own data alone."""

from .._core.backends import namespace
from .._core.control import choose
from .._core.interfaces import Array
from .._core.loop import Watch
from .._kernels import Kernels
from .diagnostics import Summary, summarise
from .escape import escape
from .estimate import Estimate, Plan, has_adapted, rerun
from .gaussianity import negentropy
from .identifiability import with_spectra
from .learning import learn
from .models import MODELS
from .models.contrast import CLEAR_EVIDENCE
from .models.learned import Learned
from .restart import with_rough_separation
from .rules.quasi_newton import descend, in_single, like, quasi_newton
from .sweeps import sweep_problems

_FIRST_SWEEPS = 100  # After these, a source that log cosh does not suit is taken to stay so.
_SUITED_EXCESS = 0.05  # A Laplace source has 0.12. Skewed ones below this are better told by their skew.
_MOST_ESCAPES = 8


def minimise(
    kernels: Kernels, Z: Array, estimate: Estimate, plan: Plan, watch: Watch | None
) -> tuple[Estimate, Summary]:
    xp, model = namespace(Z), plan.model
    if model.is_adaptive:
        estimate, summary = _with_adaptive_model(kernels, Z, estimate, plan, watch)
    elif plan.method == "auto" and model.has_derivatives:
        estimate, cost = quasi_newton(kernels, Z, estimate, plan, watch)
        summary = summarise(kernels, Z, estimate, model, cost)
    else:
        estimate = sweep_problems(kernels, Z, estimate, plan, watch)
        summary = summarise(kernels, Z, estimate, model)

    if plan.tol == 0:
        return estimate, summary
    may_turn = has_adapted(estimate) if isinstance(model, Learned) else xp.zeros_like(estimate.converged)
    if (found := with_spectra(Z, estimate, summary, may_turn)) is None:
        return estimate, summary
    W, is_identifiable = found
    if xp.any(has_turned := xp.any(W != estimate.W, axis=(1, 2), keepdims=True)):
        cost = summarise(kernels, Z, estimate := estimate._replace(W=W), model).cost
        summary = summary._replace(cost=xp.where(has_turned, cost, summary.cost))
    return estimate, summary._replace(is_identifiable=is_identifiable)


def _with_adaptive_model(
    kernels: Kernels, Z: Array, estimate: Estimate, plan: Plan, watch: Watch | None
) -> tuple[Estimate, Summary]:
    xp, is_learned, swept = namespace(Z), isinstance(plan.model, Learned), None
    if plan.method != "auto":
        estimate, swept = _sweep_while_suited(kernels, Z, estimate, plan, watch)
        if not xp.any(estimate.running | estimate.converged):
            return estimate, swept
    start = estimate
    if is_learned and plan.is_resumed:  # What has converged under an earlier result's densities keeps them.
        is_kept = has_adapted(start) & descend(kernels, Z, start, plan, None, 0, plan.tol)[0].converged
        start = start._replace(running=start.running & ~is_kept)
    signals = in_single(Z) if is_learned else Z
    adapted, own = _adapt(kernels, signals, like(signals, start), plan, watch)
    del signals  # It may be half the size of Z.
    adapted, own = like(Z, (adapted, own))
    estimate = choose(xp, adapted.running, adapted, estimate)
    if swept is not None and not xp.any(estimate.running):
        return estimate, swept
    end, cost = quasi_newton(kernels, Z, estimate, plan, watch)
    cost = cost if swept is None else xp.where(estimate.running, cost, swept.cost)
    return end, summarise(
        kernels, Z, end, plan.model, cost, xp.where(estimate.running, own, 0.0) if is_learned else None
    )


def _adapt(
    kernels: Kernels, Z: Array, now: Estimate, plan: Plan, watch: Watch | None
) -> tuple[Estimate, Array]:
    """Fit the running problems' models, and escape from false minima. The sources' negentropy comes with it.

    All problems that this has changed are left running.
    """

    def fitted(start: Estimate) -> Estimate:
        if isinstance(plan.model, Learned):
            return learn(kernels, Z, start, plan, watch)
        return rerun(quasi_newton(kernels, Z, start, plan, watch)[0], start.running)

    if isinstance(plan.model, Learned) and plan.tol > 0 and not plan.is_resumed:
        now = with_rough_separation(kernels, Z, now)
    if (plan.method == "auto" and not plan.is_resumed) or namespace(Z).any(now.running):
        now = fitted(now)
    for n_escapes in range(_MOST_ESCAPES + 1):
        (own,) = kernels.run(negentropy, Z, now.W, now.weight)
        is_open = (now.running | now.converged) & (now.n_iter < plan.max_iter)
        if n_escapes == _MOST_ESCAPES or (escaped := escape(kernels, Z, now, own, is_open)) is None:
            break
        now = rerun(fitted(escaped), escaped.running | now.running)
    return now, own


def _sweep_while_suited(
    kernels: Kernels, Z: Array, estimate: Estimate, plan: Plan, watch: Watch | None
) -> tuple[Estimate, Summary]:
    """Sweeps under log cosh. The problems that hold a source which it does not suit are left running."""
    xp, model, parameters = namespace(Z), MODELS["logcosh"], estimate.parameters
    is_handed_on = has_adapted(estimate)
    estimate, is_open = estimate._replace(parameters=()), ~is_handed_on
    for limit in (min(_FIRST_SWEEPS, plan.max_iter), plan.max_iter):
        own = plan._replace(max_iter=limit, model=model)
        estimate = sweep_problems(kernels, Z, estimate._replace(running=is_open), own, watch)
        summary = summarise(kernels, Z, estimate, model)
        is_open = ~estimate.converged & (estimate.n_iter >= limit) & (limit < plan.max_iter)
        if isinstance(plan.model, Learned):
            is_unsuited = summary.excess < _SUITED_EXCESS
        else:  # Gradient steps are so slow that sources may still be mixed, and look sub-Gaussian by chance.
            is_unsuited = summary.evidence < -CLEAR_EVIDENCE * xp.astype(is_open, summary.evidence.dtype)
        is_handed_on |= (estimate.converged | is_open) & xp.any(is_unsuited, axis=1, keepdims=True)
        is_open &= ~is_handed_on
        if limit == plan.max_iter or not xp.any(is_open):
            break
    return rerun(estimate._replace(parameters=parameters), is_handed_on), summary
