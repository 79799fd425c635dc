"""The way out of the false minima that fitting a model to each source brings.

Under a model of its own, a mixture of two sources can be a minimum too. Its parts are then dependent, or both
nearly Gaussian. So such pairs are turned through several angles, and keep the one at which they are least
Gaussian, if that is clearly better.

Three or more discrete sources can be mixed so that no one turn helps. Their parts then depend strongly on
each other, and a few fresh starts are tried.
"""

import dataclasses
import math

from .._core.backends import namespace
from .._core.interfaces import Array, Namespace, Record
from .._core.linalg import adjoint, diagonal, identity, power, row_power
from .._core.samples import by_source
from .._core.stacks import replaced, subset
from .._kernels import Kernels
from .estimate import Estimate, count_samples, rerun
from .gaussianity import CLEAR_GAIN, negentropy
from .restart import restart

_TURNS = [math.pi / 12 * i for i in (-2, -1, 1, 2, 3)]
_CLEAR_DEPENDENCE = 30.0  # Of a chi-squared with about four degrees of freedom.
_FAINT_NEGENTROPY = 0.05  # A Laplace source has 0.07, and a uniform one 0.15.
_SPARSE_BUMP = 0.6  # A Laplace source has 0.5. Two sparser ones have no false minimum.
_STRONG_DEPENDENCES = (0.06, 0.3, 0.3, 0.3)  # For each fresh start. The components of EEG reach 0.05.
# Mixtures of four or more discrete sources depend only weakly in pairs. So their dependence counts for more:
# that of a source that is far from Gaussian without being sparse, which few continuous ones are.
_DISCRETE_NEGENTROPY, _DISCRETE_FACTOR = 0.25, 20.0
# A turn must gain more than chance, so much of the pair's negentropy, and so much in itself. Real
# sources are never quite independent, and a histogram misses their tails, so less would turn them in vain.
_LEAST_GAIN_SHARE, _LEAST_GAIN = 0.1, 0.01


def escape(kernels: Kernels, Z: Array, estimate: Estimate, before: Array, is_open: Array) -> Estimate | None:
    """An estimate in which the problems that were in a false minimum have left it, and run again.

    `before` is the sources' negentropy. Only the problems that `is_open` marks are looked at.
    """
    xp, W, weight, n_samples = namespace(Z), estimate.W, estimate.weight, count_samples(Z, estimate)
    turn, rows, bar, strongest = kernels.run(_suspect_pairs, Z, W, weight, before, is_open, n_samples)
    if not xp.any(turn != 0):
        return None
    partner, sideways, best = xp.abs(turn), xp.astype(turn, W.dtype) @ rows, bar
    for angle in _TURNS:
        turned = math.cos(angle) * rows + math.sin(angle) * sideways
        (own,) = kernels.run(negentropy, Z, turned, weight)
        both = own + partner @ own
        W, best = xp.where(both > best, turned, W), xp.maximum(both, best)
    is_better = xp.any(best > bar, axis=1, keepdims=True)
    for seed, least in enumerate(_STRONG_DEPENDENCES):
        if not xp.any(is_tangled := ~is_better & (strongest > least)):
            break
        signals, own = subset((Z, estimate), is_tangled[:, 0, 0])
        other, is_found = restart(kernels, signals, own, seed)
        found = xp.where(is_found, other, own.W), is_found
        W, is_better = replaced((W, is_better), is_tangled[:, 0, 0], found)
    return rerun(estimate._replace(W=W), is_better) if xp.any(is_better) else None


@dataclasses.dataclass(frozen=True)
class _Bump:
    """An even function of each source, bounded so that heavy tails leave its correlations chi-squared."""

    pairs = ((1, 0), (1, 2))

    def pointwise(self, xp: Namespace, y: Array, /, *values: Record) -> Record:
        bump = 1 / (1 + 6 * power(xp, y))
        return (bump, bump), (bump,)


def _suspect_pairs(
    xp: Namespace, Z: Array, W: Array, weight: Record, negentropies: Array, is_open: Array, n_samples: Array
) -> tuple[Array, ...]:
    """An antisymmetric matrix with 1 and -1 for the sources that are each other's first suspects.

    Then W with each such pair made orthonormal, and a column of the negentropies that the pairs have to beat.
    Last, the strongest dependence among the suspects.
    """
    unit = W / xp.sqrt(row_power(xp, W))
    correlation = unit @ adjoint(xp, unit)
    odd, even, mean = by_source(xp, _Bump(), Z, unit, weight=weight)
    even = xp.real(even) - mean * mean.mT
    spread = diagonal(xp, even) + 1e-6  # A constant amplitude has none.
    odd = power(xp, odd) / spread
    dependence = power(xp, correlation) + even**2 / (spread * spread.mT) + odd + odd.mT
    dependence = (dependence + dependence.mT) / 2  # Rounding must not make two suspects disagree.
    is_faint = xp.maximum(negentropies, negentropies.mT) < _FAINT_NEGENTROPY
    is_suspect = is_open & (xp.minimum(mean, mean.mT) < _SPARSE_BUMP)
    is_suspect = is_suspect & (is_faint | (dependence * n_samples > _CLEAR_DEPENDENCE))
    suspicion = xp.where(is_suspect, dependence * (1 - xp.real(identity(xp, W))), 0.0)
    is_first = (suspicion > 0) & (suspicion == xp.max(suspicion, axis=-1, keepdims=True))
    index = xp.arange(W.shape[-2], dtype=mean.dtype, device=mean.device)
    turn = xp.where(is_first & is_first.mT, xp.where(index > index[:, None], 1.0, -xp.ones_like(even)), 0.0)

    partner = xp.abs(turn)
    size = xp.sqrt(row_power(xp, partner * correlation))
    near, far = 1 / xp.sqrt(1 + size), 1 / xp.sqrt(1 - size)
    rows = (near + far) / 2 * unit - (near * far) ** 2 / (near + far) * ((partner * correlation) @ unit)
    # Up to a constant, this is minus J for the best densities.
    present = negentropies + partner @ negentropies - xp.log(near * far)
    bar = present + _LEAST_GAIN_SHARE * xp.abs(present) + CLEAR_GAIN / n_samples + _LEAST_GAIN
    is_discrete = (negentropies > _DISCRETE_NEGENTROPY) & (mean < _SPARSE_BUMP)
    excess = (suspicion - _CLEAR_DEPENDENCE / n_samples) * xp.where(
        is_discrete, _DISCRETE_FACTOR, xp.ones_like(mean)
    )
    strongest = xp.max(excess, axis=(-2, -1), keepdims=True)
    return turn, rows, xp.where(row_power(xp, partner) > 0, bar, xp.inf), strongest
