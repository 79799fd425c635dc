"""The formulas of online AuxIVA: a sweep every few frames, on covariances that forget the past.

The state of a bin is W and ``U_k = W V_k W^H``, the weighted covariances of its present sources.
"""

from .._core.interfaces import Array, Namespace
from .._core.linalg import adjoint, identity, power, row_power, total_power
from .._core.samples import average, sample_mean, weighted_covariances
from ..separation.rules.auxica1 import project
from ..separation.rules.bound import definite
from .images import unit_rows_and_images

_NOISE_IN_BIN, _NOISE_IN_FRAME = 1e-5, 1e-9


def noise_power(xp: Namespace, x: Array) -> Array:
    """Sensor noise that is assumed. It bounds the gain that a dead microphone would get."""
    return _NOISE_IN_BIN * xp.sum(power(xp, x), axis=-2, keepdims=True) + _NOISE_IN_FRAME


def sizes(xp: Namespace, _: None, W: Array, x: Array) -> tuple[Array, Array]:
    """For each source, its power in each frame, and the power of its row."""
    gain = row_power(xp, W)
    return power(xp, W @ x) + noise_power(xp, x) * gain, gain


def learn(
    xp: Namespace, _: None, W: Array, U: Array, x: Array, weight: Array, gain: Array, retention: float
) -> tuple[Array, Array]:
    """The next state. A source's scale over all bins is free and would drift, so its `gain` is taken out."""
    noise = sample_mean(xp, weight * noise_power(xp, x))[..., None] * (W @ adjoint(xp, W))[..., None, :, :]
    U = retention * U + (1 - retention) * (weighted_covariances(xp, W @ x, weight) + noise)
    eye = identity(xp, W)
    update = project(xp, definite(xp, U), eye, eye, slice(0, W.shape[-2]))[0] / xp.sqrt(gain)
    G, is_finite = update[..., None, :, :], total_power(xp, update) < xp.inf
    U = _hermitian(xp, G @ U @ adjoint(xp, G) * gain[..., None])
    # One failure in one bin must not last for the rest of the stream.
    return xp.where(is_finite, update @ W, W), xp.where(is_finite[..., None], U, eye)


def _hermitian(xp: Namespace, U: Array) -> Array:
    """From the lower half alone, which is all that a kernel then computes."""
    row = xp.arange(U.shape[-1], dtype=xp.float32, device=U.device)
    return xp.where(row[:, None] >= row, U, adjoint(xp, U))


def heard(xp: Namespace, _: None, W: Array, *, reference: int) -> tuple[Array]:
    """The matrix that gives each source as the reference hears it."""
    unit, images = unit_rows_and_images(xp, W, identity(xp, W))
    return (images[..., reference : reference + 1] * unit,)


def covariances(xp: Namespace, X: Array, W: Array, weights: Array) -> tuple[Array]:
    """U from many frames at once."""
    return (average(X, lambda x, W, weights: weighted_covariances(xp, W @ x, weights), W, weights),)
