"""Rounds that fit each source's density, and then take a few quasi-Newton steps under it."""

from .._core.backends import namespace
from .._core.control import choose
from .._core.interfaces import Array, Namespace, Record
from .._core.linalg import is_complex, row_power
from .._core.loop import Watch
from .._core.stacks import flat, grouped
from .._kernels import Kernels
from .estimate import Estimate, Plan, count_samples, rerun
from .models.learned import Density, fitted, ramp_means
from .rules.quasi_newton import descend

_STEPS, _MOST_ROUNDS = 8, 40
# A round in which J falls by less than (a K + b K^2) / T is the last at its smoothing.
_LEAST_GAIN = (0.55, 0.014)
_FEW_SAMPLES = 1000  # With fewer, a density fits noise that holds its source back, so rounds go on longer.
_FLAT_GRADIENT = 0.1  # In standard errors.
# The first rounds see only a density's outline. Its details would trap a mixture of discrete sources.
_FIRST_SMOOTHING, _FIRST_PSEUDO_SAMPLES = 0.05, 30.0
_LAST_SMOOTHING, _LEAST_SMOOTHING = 1.0, 1e-5  # Times 1 / T, and what single precision needs.


def learn(kernels: Kernels, Z: Array, start: Estimate, plan: Plan, watch: Watch | None) -> Estimate:
    """The problems that were running get their densities, and are left running under them."""
    xp, now, is_open = namespace(Z), start, start.running
    n_samples = count_samples(Z, now)
    one = xp.ones_like(n_samples)
    least_gain = sum(c * Z.shape[1] ** i for i, c in enumerate(_LEAST_GAIN, 1)) / n_samples
    least_gain = least_gain * xp.minimum(n_samples / _FEW_SAMPLES, one) ** 2
    finest = xp.maximum(_LAST_SMOOTHING / n_samples, _LEAST_SMOOTHING * one)
    smoothing = xp.maximum(_FIRST_SMOOTHING * one, _FIRST_PSEUDO_SAMPLES / n_samples)
    # The user's tolerance is for the end. Here more digits are wasted, and fewer may stop at a saddle.
    tol = (plan.tol > 0) * _FLAT_GRADIENT / xp.sqrt(n_samples)
    for _ in range(_MOST_ROUNDS):
        W, means = kernels.run(_measured, Z, now.W, now.weight, is_open)
        parameters = choose(xp, is_open, _densities(kernels, W, means, smoothing), now.parameters)
        now, gain = descend(
            kernels, Z, rerun(now._replace(W=W, parameters=parameters), is_open), plan, watch, _STEPS, tol
        )
        has_settled = gain < least_gain
        is_open = is_open & ~(has_settled & (smoothing == finest))
        smoothing = xp.where(has_settled, finest, smoothing)
        if not xp.any(is_open):
            break
    return rerun(choose(xp, start.running, now, start), start.running)


def _measured(xp: Namespace, Z: Array, W: Array, weight: Record, is_open: Array) -> tuple[Array, Array]:
    unit = W / xp.sqrt(row_power(xp, W))
    return xp.where(is_open, unit, W), ramp_means(xp, Z, unit, weight)


def _densities(kernels: Kernels, W: Array, means: Array, smoothing: Array) -> Density:
    """Each source is a problem of its own to the fit, so one kernel serves any number of them."""
    xp = namespace(W)
    rows = (flat(xp.broadcast_to(a, (*W.shape[:2], a.shape[-1])))[:, None, :] for a in (means, smoothing))
    found = Kernels(kernels.choice, is_long_job=True).run(fitted, None, *rows, is_circular=is_complex(xp, W))
    return Density(*(grouped(array[:, 0, :], W.shape[0]) for array in found))
