"""Other starts, for where learning densities from the usual one leads nowhere."""

import numpy as np

from .._core.backends import move_like, namespace
from .._core.interfaces import Array
from .._core.linalg import log_volume, orthogonalise, row_power, to_double
from .._core.records import mapped
from .._kernels import Kernels
from .estimate import Estimate, Plan, count_samples, first_state
from .gaussianity import CLEAR_GAIN, negentropy
from .learning import learn
from .models import MODELS
from .models.learned import Learned
from .sweeps import sweep_problems

_FASTICA, _LEARNING = Plan("fastica", MODELS["logcosh"], 0.0, 40), Plan("auto", Learned(), 1e-3, 40)
_ROUGH = _FASTICA._replace(tol=1e-3, max_iter=60)
_MANY_SOURCES, _FAINT_CHI_SQUARED = 17, 40.0  # A Gaussian source has about 12.
_LEAST_GAIN = 0.1


def with_rough_separation(kernels: Kernels, Z: Array, start: Estimate) -> Estimate:
    """The start after some FastICA, in the running problems whose sources all look Gaussian.

    Mixtures of many sources do, unless the samples are very many. A density learned from them is only noise.
    """
    if Z.shape[1] < _MANY_SOURCES:
        return start
    xp, (each,) = namespace(Z), kernels.run(negentropy, Z, start.W, start.weight)
    chi_squared = 2 * count_samples(Z, start) * xp.mean(each, axis=1, keepdims=True)
    if not xp.any(is_faint := start.running & (chi_squared < _FAINT_CHI_SQUARED)):
        return start
    rough = first_state(orthogonalise(xp, start.W), (), start.weight)._replace(running=is_faint)
    return start._replace(W=xp.where(is_faint, sweep_problems(kernels, Z, rough, _ROUGH, None).W, start.W))


def restart(kernels: Kernels, Z: Array, estimate: Estimate, seed: int) -> tuple[Array, Array]:
    """W from a random start, and whether it is clearly better.

    It is for three or more discrete sources that are so mixed that no turn of a pair helps.
    Seed 0 runs FastICA, whose one smooth model has no such minima where it suits. The others learn densities.
    """
    xp, (_, size, n_samples) = namespace(Z), Z.shape
    orthogonal = orthogonalise(xp, to_double(xp, estimate.W))
    rotation = move_like(np.linalg.qr(np.random.default_rng(seed).standard_normal((size, size)))[0], Z)
    start = first_state(xp.astype(rotation @ orthogonal, Z.dtype), (), estimate.weight)
    if seed == 0:
        end = sweep_problems(kernels, Z, start, _FASTICA, None)
    else:
        blank = mapped(lambda a: move_like(a, Z), _LEARNING.model.start(1, size, n_samples, seed))
        blank = mapped(lambda a: xp.astype(a + 0 * start.n_iter, start.n_iter.dtype), blank)
        end = learn(kernels, Z, start._replace(parameters=blank), _LEARNING, None)
    gain = _total_negentropy(kernels, Z, end) - _total_negentropy(kernels, Z, estimate)
    return end.W, gain > _LEAST_GAIN + CLEAR_GAIN / count_samples(Z, estimate)


def _total_negentropy(kernels: Kernels, Z: Array, estimate: Estimate) -> Array:
    """Up to a constant, minus J for the best densities."""
    xp, (each,) = namespace(Z), kernels.run(negentropy, Z, estimate.W, estimate.weight)
    return xp.sum(each, axis=1, keepdims=True) + log_volume(
        xp, estimate.W / xp.sqrt(row_power(xp, estimate.W))
    )
