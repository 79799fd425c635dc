"""What one pass over the sources tells: their cost and its derivatives, and what kind of source each is."""

import dataclasses
import math
from typing import NamedTuple

from .._core.backends import namespace
from .._core.interfaces import Array, Kernels, Namespace
from .._core.linalg import identity, is_complex, power, row_power
from .._core.samples import average, sample_mean
from .contrasts import LOGCOSH, Contrast, amplitude, slope

CLEAR_EVIDENCE = 4
"""In standard errors. Gaussian sources stay below it, though the iteration seeks out their extremes."""
# The standard deviation of `slope - weight r^2` for Gaussian samples at unit power: real, then complex.
_GAUSSIAN_SPREAD = (0.35, 0.2)
_LEAST_REALNESS = 0.5
_MOST_TANGLE = 0.1


def standard_errors(excess: Array, n_samples: int, is_circular: bool) -> Array:
    """How far above Gaussian a source is; negative for a sub-Gaussian one."""
    return excess * (math.sqrt(n_samples) / _GAUSSIAN_SPREAD[is_circular])


def model_cost(xp: Namespace, W: Array, cost: Array, is_subgaussian: Array) -> Array:
    """A sub-Gaussian source costs ``r^2 / 2 - log cosh r``. On white data ``E[r^2]`` needs no pass."""
    return xp.where(is_subgaussian, row_power(xp, W) / 2 - cost, cost)


def _means(xp: Namespace, *terms: Array) -> Array:
    return xp.concat([sample_mean(xp, term) for term in terms], axis=-1)


class Derivatives(NamedTuple):
    """Of the contrast alone, in relative coordinates. Per-source values are columns."""

    cost: Array
    mean_slope: Array
    gradient: Array
    """``E[weight_k y_k conj(y_l)]``."""
    curvature: Array | None
    """``E[slope_k r_l^2]``."""


@dataclasses.dataclass(frozen=True)
class _Derivatives:
    contrast: Contrast
    with_curvature: bool

    @property
    def n_signals(self) -> int:
        return 3 if self.with_curvature else 1

    @property
    def pairs(self) -> tuple[tuple[int, int], ...]:
        return ((1, 0), (2, 3)) if self.with_curvature else ((1, 0),)

    def pointwise(self, xp: Namespace, y: Array, /, *_: Array) -> tuple[Array, ...]:
        r = amplitude(xp, y)
        value, weight, curvature = self.contrast.evaluate(xp, r)
        slopes = slope(xp, y, weight, curvature)
        for_curvature = (slopes, r * r) if self.with_curvature else ()
        return weight * y, *for_curvature, _means(xp, value, slopes)


def derivatives(
    kernels: Kernels, Z: Array, W: Array, contrast: Contrast, with_curvature: bool
) -> Derivatives:
    found, size = kernels.by_source(_Derivatives(contrast, with_curvature), Z, W), W.shape[-1]
    real = namespace(Z).real(found)
    return Derivatives(
        real[..., -2:-1], real[..., -1:], found[..., :size], real[..., size:-2] if with_curvature else None
    )


class Summary(NamedTuple):
    """Columns with an entry for each source."""

    cost: Array
    evidence: Array
    """How far above Gaussian, in standard errors."""
    looks_gaussian: Array
    spread_of_peaks: Array
    """1 if a single sample dwarfs all others, and more as they catch up."""


@dataclasses.dataclass(frozen=True)
class _Summary:
    contrast: Contrast
    n_signals = 0
    pairs = ()

    def pointwise(self, xp: Namespace, y: Array, /, *values: Array) -> tuple[Array, ...]:
        r = amplitude(xp, y)
        unit = r * values[0]
        weight, curvature = LOGCOSH._derivatives(xp, unit)
        square = unit * unit
        pull, cube = weight * square, square * unit
        terms = [self.contrast.value(xp, r), slope(xp, y, weight, curvature) - pull, cube, square * square]
        if is_complex(xp, y):
            terms += [curvature - pull, xp.real(y * y), xp.imag(y * y)]
        return (_means(xp, *terms),)


def summarise(kernels: Kernels, Z: Array, W: Array, contrast: Contrast) -> Summary:
    xp, n_samples, variance = namespace(Z), Z.shape[-1], row_power(namespace(Z), W)
    found = kernels.by_source(_Summary(contrast), Z, W, 1 / xp.sqrt(variance))
    cost, excess, third, fourth = (found[..., i : i + 1] for i in range(4))
    evidence = standard_errors(excess, n_samples, is_complex(xp, Z))
    looks_gaussian = xp.abs(evidence) < CLEAR_EVIDENCE
    if is_complex(xp, Z):
        # Any signal of one phase looks super-Gaussian beside a circular one, so it must beat a real Gaussian.
        has_one_phase = row_power(xp, found[..., 5:]) > _LEAST_REALNESS * variance**2
        looks_gaussian |= has_one_phase & (
            standard_errors(found[..., 4:5], n_samples, False) < CLEAR_EVIDENCE
        )
    return Summary(cost, evidence, looks_gaussian, third / fourth**0.75 * n_samples**0.25)


def identifiable(Z: Array, W: Array, summary: Summary, is_subgaussian: Array) -> Array:
    """Which sources the data singles out, as a column."""
    xp = namespace(Z)
    is_clear = ~summary.looks_gaussian | (xp.count_nonzero(summary.looks_gaussian, axis=1, keepdims=True) < 2)
    if not is_complex(xp, Z) or not xp.any(is_subgaussian):
        return is_clear
    # To a contrast of amplitudes, real signs s and t look no better than s + jt and s - jt. But only the
    # first pair has E[y_k y_l] = 0.
    unit = W / xp.sqrt(row_power(xp, W))
    tangle = power(xp, unit @ average(Z, lambda z: z @ z.mT / z.shape[-1]) @ unit.mT)
    return is_clear & xp.all((tangle < _MOST_TANGLE) | (identity(xp, tangle) > 0), axis=-1, keepdims=True)
