"""A fixed density: the cost G(r) of an amplitude r, and the weight ``G'(r) / r`` of its quadratic bound."""

import dataclasses
from collections.abc import Callable

import numpy as np

from ..._core.interfaces import Array, Namespace, Record
from ..._core.linalg import is_complex, power
from .base import SourceModel

type AmplitudeFunction = Callable[[Namespace, Array], Array]

# Amplitudes are those of whitened data, so these do not depend on the input's scale.
_SMALLEST_AMPLITUDE = 1e-15
_LAPLACE_KNEE = 1e-3

CLEAR_EVIDENCE = 4.0
"""In standard errors. Gaussian sources stay below it, though the iteration seeks out their extremes."""
# The standard deviation of `slope - weight r^2` for Gaussian samples at unit power: real, then complex.
_GAUSSIAN_SPREAD = (0.35, 0.2)


@dataclasses.dataclass(frozen=True)
class Contrast:
    """A source model of your own. Its functions are compiled into the fused kernels like the built-in ones.

    Each takes an array namespace ``xp`` and an array of amplitudes ``r > 0``, and works entry by entry.

    Parameters
    ----------
    value
        G(r): minus the logarithm of the source's density, up to a constant.
    weight
        G'(r) / r. It must be positive and must not rise with r.
    curvature
        G''(r), which only FastICA uses. By default it is derived from `weight`.

    Examples
    --------
    >>> smooth_laplace = Contrast(
    ...     value=lambda xp, r: xp.sqrt(r**2 + 0.1),
    ...     weight=lambda xp, r: 1 / xp.sqrt(r**2 + 0.1),
    ... )
    """

    value: AmplitudeFunction
    weight: AmplitudeFunction
    curvature: AmplitudeFunction | None = None
    # Kernels are cached by contrast, and a function's constants can change while its identity stays.
    _fingerprint: bytes = dataclasses.field(default=b"", repr=False, kw_only=True)

    @property
    def functions(self) -> list[AmplitudeFunction]:
        return [self.value, self.weight, *filter(None, [self.curvature])]

    def evaluate(self, xp: Namespace, r: Array) -> tuple[Array, Array, Array]:
        """The value, the weight and the curvature."""
        if self.curvature:
            return self.value(xp, r), self.weight(xp, r), self.curvature(xp, r)
        up, down = 1.01, 0.99
        curvature = (up * self.weight(xp, up * r) - down * self.weight(xp, down * r)) / (up - down)
        return self.value(xp, r), self.weight(xp, r), curvature


class _LogCosh(Contrast):
    """Plain array code would otherwise compute each tanh three times."""

    def evaluate(self, xp: Namespace, r: Array) -> tuple[Array, Array, Array]:
        tanh = xp.tanh(r)
        return r - xp.log(1 + tanh), tanh / r, 1 - tanh**2


@dataclasses.dataclass(frozen=True)
class Fixed(SourceModel):
    """The same contrast for every source. It has no parameters."""

    contrast: Contrast
    has_derivatives = True

    def weights(self, xp: Namespace, y: Array, parameters: Record) -> Array:
        return self.contrast.weight(xp, amplitude(xp, y))

    def cost(self, xp: Namespace, y: Array, parameters: Record) -> Array:
        return self.contrast.value(xp, amplitude(xp, y))

    def terms(self, xp: Namespace, y: Array, parameters: Record) -> tuple[Array, Array, Array]:
        value, weight, curvature = self.contrast.evaluate(xp, amplitude(xp, y))
        return value, weight * y, slope(xp, y, weight, curvature)


def slope(xp: Namespace, sources: Array, weight: Array, curvature: Array) -> Array:
    """The derivative of ``weight * y`` along y, averaged over the phase where y is complex."""
    return (weight + curvature) / 2 if is_complex(xp, sources) else curvature


def standard_error(n_samples: Array | int, is_circular: bool) -> Array:
    """Of log cosh's *excess* ``E[slope] - E[phi r^2]`` at unit power, which is 0 for a Gaussian."""
    return _GAUSSIAN_SPREAD[is_circular] / n_samples**0.5


def amplitude(xp: Namespace, sources: Array) -> Array:
    """|y|, kept off zero, which sparse sources do reach."""
    if is_complex(xp, sources):
        return xp.sqrt(power(xp, sources) + _SMALLEST_AMPLITUDE**2)
    return xp.abs(sources) + _SMALLEST_AMPLITUDE


LOGCOSH: Contrast = _LogCosh(
    value=lambda xp, r: LOGCOSH.evaluate(xp, r)[0],
    weight=lambda xp, r: xp.tanh(r) / r,
)

LAPLACE = Contrast(
    value=lambda xp, r: xp.where(r < _LAPLACE_KNEE, (r**2 / _LAPLACE_KNEE + _LAPLACE_KNEE) / 2, r),
    weight=lambda xp, r: 1 / xp.where(r < _LAPLACE_KNEE, _LAPLACE_KNEE, r),
    # The true spike at zero catches too few samples to be averaged. This bump has the same area.
    curvature=lambda xp, r: 10 * (1 - xp.tanh(10 * r) ** 2),
)


def checked_contrast(contrast: Contrast) -> Contrast:
    """Refuse a contrast for which the objective could rise."""
    r, step = np.geomspace(1e-2, 1e2, 41) * 1.01, 1e-5
    with np.errstate(all="ignore"):
        weight = contrast.weight(np, r)
        slope = (contrast.value(np, r * (1 + step)) - contrast.value(np, r * (1 - step))) / (2 * step * r)
        samples = np.concatenate([np.ravel(function(np, r)) for function in contrast.functions])
    if np.shape(weight) != r.shape or not np.all(weight >= 0) or np.any(np.diff(weight) > 1e-9 * weight[1:]):
        raise ValueError(
            "The contrast's weight must give one value for each r, be positive and not rise with r: "
            "only then is the source super-Gaussian and the quadratic a bound."
        )
    if (is_off := ~np.isclose(slope, r * weight, rtol=1e-2, atol=1e-6 * np.max(r * weight))).any():
        at = np.argmax(is_off)
        raise ValueError(
            f"The contrast's weight must be G'(r) / r, where G is its value. At r = {r[at]:.3g} the weight "
            f"is {weight[at]:.3g} and G'(r) / r is {slope[at] / r[at]:.3g}."
        )
    with np.errstate(all="ignore"):
        far = np.array([1e3, 1e6])
        if np.all(contrast.weight(np, far) * far**2 <= 1):
            raise ValueError(
                "With this contrast J has no minimum, and W would grow without end: G must rise faster than "
                "log r for large r, as minus the logarithm of a density does."
            )
    return dataclasses.replace(contrast, _fingerprint=samples.tobytes())
