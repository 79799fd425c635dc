"""The two methods that the paper compares itself with."""

from .._core.interfaces import Array, Namespace
from .._core.linalg import adjoint, diagonal, identity, orthogonalise
from .._core.parts import Part
from .._core.samples import average, correlation, sample_mean
from .contrasts import Contrast, amplitude, slope
from .rules import relative_gradient


def natural_gradient(
    xp: Namespace, Z: Array, W: Array, contrast: Contrast, step_size: float
) -> tuple[Array, Array]:
    (gradient,) = relative_gradient(xp, Z, W, weigh=contrast._weigh)
    return W - step_size * (gradient @ W), gradient


def fastica(xp: Namespace, Z: Array, W: Array, contrast: Contrast) -> tuple[Array, Array]:
    """The symmetric fixed-point step from an orthogonal W, and the gradient among orthogonal matrices."""
    (update,) = _fixed_point_update(xp, Z, W, contrast=contrast)
    # FastICA seeks a maximum of the contrast for some sources and a minimum for others.
    signed = xp.where(diagonal(xp, update) < 0, -update, update)
    return orthogonalise(xp, signed @ W), (signed - adjoint(xp, signed)) / 2


@Part
def _fixed_point_update(xp: Namespace, Z: Array, W: Array, *, contrast: Contrast) -> tuple[Array]:
    def statistic(z: Array, W: Array) -> Array:
        y = W @ z
        _, weight, curvature = contrast.evaluate(xp, amplitude(xp, y))
        mean_slope = sample_mean(xp, slope(xp, y, weight, curvature))
        return correlation(xp, weight * y, y) - mean_slope * identity(xp, W)

    return (average(Z, statistic, W),)
