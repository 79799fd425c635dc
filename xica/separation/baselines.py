"""The two methods that the paper compares itself with."""

import dataclasses

from .._core.interfaces import Array, Namespace
from .._core.linalg import adjoint, diagonal, identity, orthogonalise
from .._core.samples import by_source, sample_mean
from .contrasts import Contrast, amplitude, slope


@dataclasses.dataclass(frozen=True)
class _Pull:
    """``E[phi(r) y y^H]``, and beside it a column: each source's mean slope, if that is wanted."""

    contrast: Contrast
    with_slope: bool
    n_signals = 1
    pairs = ((1, 0),)

    def pointwise(self, xp: Namespace, y: Array, /, *_: Array) -> tuple[Array, ...]:
        if not self.with_slope:
            return self.contrast._weigh(xp, y) * y, xp.real(y[..., :1]) * 0
        weight, curvature = self.contrast._derivatives(xp, amplitude(xp, y))
        return weight * y, sample_mean(xp, slope(xp, y, weight, curvature))


def natural_gradient(
    xp: Namespace, Z: Array, W: Array, contrast: Contrast, step_size: float
) -> tuple[Array, Array]:
    gradient = by_source(xp, _Pull(contrast, with_slope=False), Z, W)[..., :-1] - identity(xp, W)
    return W - step_size * (gradient @ W), gradient


def fastica(xp: Namespace, Z: Array, W: Array, contrast: Contrast) -> tuple[Array, Array]:
    """The symmetric fixed-point step from an orthogonal W, and the gradient among orthogonal matrices."""
    found = by_source(xp, _Pull(contrast, with_slope=True), Z, W)
    update = found[..., :-1] - found[..., -1:] * identity(xp, W)
    # FastICA seeks a maximum of the contrast for some sources and a minimum for others.
    signed = xp.where(diagonal(xp, update) < 0, -update, update)
    return orthogonalise(xp, signed @ W), (signed - adjoint(xp, signed)) / 2
