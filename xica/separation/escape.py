"""The way out of the false minima that choosing a model for each source brings."""

import math

from .._core.backends import namespace
from .._core.interfaces import Array, Evaluator
from .._core.linalg import is_complex, sorting_matrix, total_power
from .diagnostics import Summary, summarise
from .estimate import Estimate
from .models.base import SourceModel
from .models.contrast import CLEAR_EVIDENCE, standard_error

_FAINT_EXCESS = 0.05  # A uniform source is 0.12 below Gaussian.


def escape(
    kernels: Evaluator, Z: Array, estimate: Estimate, summary: Summary, model: SourceModel
) -> Estimate | None:
    """An estimate in which the problems that were in a false minimum have left it, and run again.

    Equal parts of a super-Gaussian and a sub-Gaussian source are nearly Gaussian, and can be a minimum under
    either model. So the two most Gaussian sources are turned by 45 degrees, and stay so if they become far less
    Gaussian.
    """
    xp = namespace(Z)
    size = xp.abs(summary.evidence)
    is_faint = size < _FAINT_EXCESS / standard_error(Z.shape[-1], is_complex(xp, Z))
    is_suspect = estimate.converged & (xp.count_nonzero(is_faint, axis=1, keepdims=True) > 1)
    if not xp.any(is_suspect):
        return None
    order = sorting_matrix(xp, size.mT)
    first, second = order[..., :1], order[..., 1:2]
    turn = (math.sqrt(0.5) - 1) * (first * first.mT + second * second.mT)
    turn = turn + math.sqrt(0.5) * (first * second.mT - second * first.mT)
    turned = estimate._replace(W=estimate.W + xp.matmul(turn, estimate.W))
    before, after = (
        total_power(xp, (first + second) * own.evidence)
        for own in (summary, summarise(kernels, Z, turned, model))
    )
    is_better = is_suspect & (after > 2 * before + 2 * CLEAR_EVIDENCE**2)
    if not xp.any(is_better):
        return None
    W = xp.where(is_better, turned.W, estimate.W)
    return estimate._replace(running=is_better, converged=estimate.converged & ~is_better, W=W)
