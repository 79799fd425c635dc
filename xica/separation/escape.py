"""The way out of the one false minimum that choosing a model for each source brings."""

import math

from .._core.backends import namespace
from .._core.interfaces import Array, Kernels
from .._core.linalg import is_complex, sorting_matrix, total_power
from .contrasts import LOGCOSH
from .quasi_newton import Search
from .statistics import CLEAR_EVIDENCE, Summary, standard_errors, summarise

_FAINT_EXCESS = 0.05  # A uniform source is 0.12 below Gaussian.


def escape(kernels: Kernels, Z: Array, search: Search, summary: Summary) -> Search | None:
    """Leave a false minimum, if some problem is in one.

    Equal parts of a Laplace and a uniform source are faintly sub-Gaussian, and a minimum under that model.
    Turned by 45 degrees, such a pair is far less Gaussian.
    """
    xp = namespace(Z)
    faintest = standard_errors(_FAINT_EXCESS, Z.shape[-1], is_complex(xp, Z))
    is_faint = search.is_subgaussian & (summary.evidence > -faintest)
    is_suspect = search.converged & (xp.count_nonzero(is_faint, axis=(1, 2)) > 1)
    if not xp.any(is_suspect):
        return None
    order = sorting_matrix(xp, xp.where(is_faint, summary.evidence, math.inf).mT)
    first, second = order[..., :1], order[..., 1:2]
    turn = (math.sqrt(0.5) - 1) * (first * first.mT + second * second.mT)
    turn = turn + math.sqrt(0.5) * (first * second.mT - second * first.mT)
    turned = search.estimate + xp.matmul(turn, search.estimate)
    before, after = (
        total_power(xp, (first + second) * evidence)
        for evidence in (summary.evidence, summarise(kernels, Z, turned, LOGCOSH).evidence)
    )
    is_better = is_suspect[:, None, None] & (after > 2 * before + 2 * CLEAR_EVIDENCE**2)
    if not xp.any(is_better):
        return None
    return search._replace(
        running=search.running | is_better[:, 0, 0],
        converged=search.converged & ~is_better[:, 0, 0],
        estimate=xp.where(is_better, turned, search.estimate),
    )
