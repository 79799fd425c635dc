"""The way out of the false minima that choosing a model for each source brings."""

import math

from .._core.backends import namespace
from .._core.interfaces import Array, Evaluator, Namespace
from .._core.linalg import adjoint, identity, is_complex, power, row_power, sorting_matrix, total_power
from .diagnostics import Summary, summarise
from .estimate import Estimate
from .models.base import SourceModel
from .models.contrast import CLEAR_EVIDENCE, standard_error

_FAINT_EXCESS = 0.06  # A uniform source is 0.12 below Gaussian.


def escape(
    kernels: Evaluator, Z: Array, estimate: Estimate, summary: Summary, model: SourceModel
) -> Estimate | None:
    """An estimate in which the problems that were in a false minimum have left it, and run again.

    Equal parts of a super-Gaussian and a sub-Gaussian source can be a minimum under either model. So the most
    suspect pair is turned by 45 degrees, and stays so if it becomes far less Gaussian.
    """
    xp, values = namespace(Z), (estimate.W, summary.evidence, estimate.converged, Z.shape[-1])
    is_suspect, is_in_pair, W = kernels.run(_turn_suspect_pair, None, *values)
    if not xp.any(is_suspect):
        return None
    turned = summarise(kernels, Z, estimate._replace(W=W), model)
    before, after = (total_power(xp, is_in_pair * own.evidence) for own in (summary, turned))
    is_better = is_suspect & (after > 2 * before + 2 * CLEAR_EVIDENCE**2)
    if not xp.any(is_better):
        return None
    W = xp.where(is_better, W, estimate.W)
    return estimate._replace(running=is_better, converged=estimate.converged & ~is_better, W=W)


def _turn_suspect_pair(
    xp: Namespace, _: None, W: Array, evidence: Array, converged: Array, n_samples: int
) -> tuple[Array, Array, Array]:
    """Such mixtures are both nearly Gaussian or, if a source is skewed, clearly correlated."""
    unit, size = W / xp.sqrt(row_power(xp, W)), xp.abs(evidence)
    correlated = power(xp, unit @ adjoint(xp, unit)) * n_samples / CLEAR_EVIDENCE**2
    faint = _FAINT_EXCESS / standard_error(n_samples, is_complex(xp, W)) / (xp.maximum(size, size.mT) + 1)
    suspicion = xp.maximum(correlated, faint) * (1 - xp.real(identity(xp, W)))
    highest = xp.max(suspicion, axis=-2, keepdims=True)
    first = sorting_matrix(xp, -highest)[..., :1]
    second = sorting_matrix(xp, -(first.mT @ suspicion))[..., :1]
    one, other = xp.matmul(first.mT, W), xp.matmul(second.mT, W)
    turned = (
        W + first * ((one + other) * math.sqrt(0.5) - one) + second * ((other - one) * math.sqrt(0.5) - other)
    )
    return converged & (xp.max(highest, axis=-1, keepdims=True) > 1), first + second, turned
