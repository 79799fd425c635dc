"""What the order of the samples tells: how many of them are independent, and which Gaussian source is which.

Independent Gaussian sources have a diagonal covariance C_b in every band b of frequencies. Their likelihood
is highest where ``sum_b log det diag(C_b) - log det C_b`` is least (Pham 2001). With d_k the diagonal, its
relative gradient is ``mean_b C_kl / d_k`` and its curvature ``mean_b d_l / d_k``.
"""

import math

from .._core.backends import namespace
from .._core.interfaces import Array, Namespace
from .._core.linalg import adjoint, diagonal, identity, is_complex, power, row_power, tiny
from .._core.samples import sample_mean
from .estimate import Estimate

MOST_SPECTRUM_SAMPLES = 2**17  # It bounds the memory, and is enough for an Amari index of 0.01.
_MOST_BANDS, _FEWEST_BAND_BINS = 64, 24
_CLEAR_COLOUR = 24.0  # Of a chi-squared with two degrees of freedom, or four for complex data.
_CLEAR_DIFFERENCE = 7.0  # In standard deviations.
_EMPTY_BAND, _DAMPING = 1e-6, 0.02
_MOST_STEPS, _LONGEST_STEP, _SHORTEST_STEP = 100, 0.4, 1e-4


def leading_sources(Z: Array, estimate: Estimate, n_samples: int = MOST_SPECTRUM_SAMPLES) -> Array:
    """At unit power, and silent where a sample has no weight."""
    xp, span = namespace(Z), slice(min(n_samples, Z.shape[-1]))
    sources = (estimate.W / xp.sqrt(row_power(xp, estimate.W))) @ Z[..., span]
    return sources if estimate.weight is None else sources * xp.sqrt(estimate.weight.array[..., span])


def is_coloured(Z: Array, estimate: Estimate) -> Array:
    """A column. It looks at two lags in a part of the samples, which costs far less than a spectrum."""
    xp, y = namespace(Z), leading_sources(Z, estimate, max(512, Z.shape[-1] // 32))
    lagged = [power(xp, xp.vecdot(y[..., lag:], y[..., : y.shape[-1] - lag])[..., None]) for lag in range(3)]
    return y.shape[-1] * (lagged[1] + lagged[2]) > _CLEAR_COLOUR * lagged[0]


def spectrum(sources: Array) -> Array:
    """Tapered at both ends, so that a strong band does not leak into the weak ones."""
    xp, n_samples = namespace(sources), sources.shape[-1]
    time = xp.linspace(0, 1, n_samples, dtype=xp.finfo(sources.dtype).dtype, device=sources.device)
    rise = xp.minimum(30 * xp.minimum(time, 1 - time), xp.ones_like(time))
    step = 2 ** max(1, n_samples.bit_length() - 4)  # A length with small factors alone.
    transform = xp.fft.fft if is_complex(xp, sources) else xp.fft.rfft
    # Without a norm, NumPy transforms single precision in double.
    return transform(sources * (rise * rise * (3 - 2 * rise)), n=step * -(-n_samples // step), norm="ortho")


def correlation_time(spectra: Array, is_real: bool) -> Array:
    """For a Gaussian's third and fourth moments, how many samples are worth one independent sample."""
    xp = namespace(spectra)
    covariance = (xp.fft.irfft if is_real else xp.fft.ifft)(xp.astype(power(xp, spectra), spectra.dtype))
    rho = covariance / (xp.real(covariance[..., :1]) + tiny(xp, covariance))
    square = power(xp, rho)
    fourth = xp.sum(square * square, axis=-1, keepdims=True)
    return xp.maximum(fourth, xp.sum(square * rho, axis=-1, keepdims=True)) if is_real else fourth


def separate_by_spectra(
    spectra: Array, is_gaussian: Array, n_samples: Array, is_real: bool
) -> tuple[Array, Array]:
    """The matrix that separates the Gaussian sources, and which of them still share a spectrum with another.

    Pairs whose spectra do not clearly differ are left as they are.
    """
    xp = namespace(spectra)
    C = _band_covariances(xp, xp.where(is_gaussian, spectra, 0))
    C, n_bands = xp.real(C) if is_real else C, C.shape[1]
    eye = identity(xp, C)
    is_pair, T = is_gaussian & is_gaussian.mT & (xp.real(eye) == 0), eye + 0 * C[:, 0, ...]
    freedom = (2 if is_real else 3) * (n_bands - 1)
    least_difference = (freedom + _CLEAR_DIFFERENCE * math.sqrt(2 * freedom)) / (n_samples * (2 - is_real))
    is_moving = xp.ones_like(n_samples, dtype=xp.bool)
    for _ in range(_MOST_STEPS):
        d = diagonal(xp, C) + _EMPTY_BAND
        level = d / xp.mean(d, axis=1, keepdims=True)
        # It is chi-squared for equal spectra, and much the same however the pair is mixed.
        difference = power(xp, C) / (d * d.mT) + ((level - level.mT) / (level + level.mT)) ** 2
        differs = is_pair & (xp.mean(difference, axis=1) > least_difference)
        gradient, curvature = xp.mean(C / d, axis=1), xp.mean(d.mT / d, axis=1) + _DAMPING
        step = (adjoint(xp, gradient) - curvature.mT * gradient) / (curvature * curvature.mT - 1)
        step = xp.where(differs & is_moving, step, 0)
        length = xp.sqrt(xp.max(row_power(xp, step), axis=-2, keepdims=True))
        if not xp.any(is_moving := length > _SHORTEST_STEP):
            break
        share = xp.where(length > _LONGEST_STEP, _LONGEST_STEP / length, 1.0)
        change = eye + xp.where(is_moving, share * step, 0)
        change = change / xp.sqrt(row_power(xp, change @ T))
        T, C = change @ T, change[:, None, ...] @ C @ adjoint(xp, change)[:, None, ...]
    return T, xp.any(is_pair & ~differs, axis=-1, keepdims=True)


def _band_covariances(xp: Namespace, spectra: Array) -> Array:
    """(problems, bands, sources, sources). All bins weigh the same, however steep the spectra are."""
    n_problems, n_sources, n_bins = spectra.shape
    n_bands = max(2, min(_MOST_BANDS, n_bins // max(_FEWEST_BAND_BINS, 2 * n_sources)))
    level = xp.sqrt(sample_mean(xp, power(xp, spectra).mT).mT + tiny(xp, spectra))
    bands = xp.reshape(
        (spectra / level)[..., : n_bins - n_bins % n_bands], (n_problems, n_sources, n_bands, -1)
    )
    bands = xp.permute_dims(bands, (0, 2, 1, 3))
    return bands @ adjoint(xp, bands) / bands.shape[-1]
