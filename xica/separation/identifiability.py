"""Which sources are determined, where their distributions alone do not tell."""

from .._core.backends import namespace
from .._core.interfaces import Array
from .._core.linalg import identity, is_complex, power, row_power
from .._core.samples import average, weighted
from .._core.stacks import replaced, subset
from . import spectra
from .diagnostics import Summary
from .estimate import Estimate, count_samples
from .gaussianity import looks_gaussian

_FAINT = 0.3  # A chi-squared over T. Above it, no dependence of the samples explains a source away.
# Sources are turned by their spectra only if a correlation time up to this much shorter explains them too.
# Weak sources of real recordings lie just within the full one, and their distributions separate them better.
_MOST_DOUBT = 2.4
_MOST_PSEUDO_COVARIANCE_POWER = 0.1


def with_spectra(
    Z: Array, estimate: Estimate, summary: Summary, may_turn: Array
) -> tuple[Array, Array] | None:
    """W and which sources are identifiable, in view of the spectra. None if these tell nothing.

    Gaussian sources are separated by their spectra in the problems that `may_turn`.
    """
    xp, n_samples = namespace(Z), count_samples(Z, estimate)
    is_faint = summary.evidence**2 < _FAINT * n_samples
    if summary.negentropy is not None:
        is_faint &= 2 * summary.negentropy < _FAINT
    is_open = estimate.converged & (xp.count_nonzero(is_faint, axis=1, keepdims=True) > 1)
    if not xp.any(is_open):
        return None
    is_open = xp.any(is_open & is_faint & spectra.is_coloured(Z, estimate), axis=(1, 2))
    if not xp.any(is_open):
        return None
    before = estimate.W, summary.is_identifiable
    leading = Z[..., : min(Z.shape[-1], spectra.MOST_SPECTRUM_SAMPLES)]
    values = leading, estimate, summary, n_samples, is_faint, may_turn
    leading, estimate, summary, n_samples, is_faint, may_turn = subset(values, is_open)

    is_real, found = not is_complex(xp, Z), spectra.spectrum(spectra.leading_sources(leading, estimate))
    time = xp.where(is_faint, xp.maximum(spectra.correlation_time(found, is_real), 1 + 0 * n_samples), 1.0)
    doubted = time / xp.minimum(time**0.75, xp.full_like(time, _MOST_DOUBT))
    statistics = summary.evidence, summary.negentropy, summary.is_real_gaussian, n_samples
    is_gaussian, is_turned = (looks_gaussian(xp, *statistics, own, not is_real) for own in (time, doubted))
    is_turned, n_leading = is_turned & may_turn, n_samples * (leading.shape[-1] / Z.shape[-1])
    T, is_shared = spectra.separate_by_spectra(found, is_turned, n_leading, is_real)
    unit = estimate.W / xp.sqrt(row_power(xp, estimate.W))
    is_unclear = xp.where(is_turned, is_shared, is_gaussian)
    own = xp.where(is_turned, T @ unit, estimate.W), xp.astype(~is_unclear, time.dtype)
    return replaced(before, is_open, own)


def has_real_partner(Z: Array, estimate: Estimate, is_subgaussian: Array) -> Array:
    """Among complex sub-Gaussian sources, mixtures of real ones are not identifiable.

    To a contrast of amplitudes, real signs s and t look no better than s + jt and s - jt. But only the first
    pair has ``E[y_k y_l] = 0``.
    """
    xp, W = namespace(Z), estimate.W
    has_subgaussian = xp.any(is_subgaussian, axis=1, keepdims=True)
    if not xp.any(has_subgaussian):
        return has_subgaussian
    unit = W / xp.sqrt(row_power(xp, W))
    moments = average(Z, lambda z, weight: weighted(z, weight) @ z.mT / z.shape[-1], estimate.weight)
    pseudo_covariance_power = power(xp, unit @ moments @ unit.mT) * (1 - xp.real(identity(xp, W)))
    largest = xp.max(pseudo_covariance_power, axis=-1, keepdims=True)
    return has_subgaussian & (largest >= _MOST_PSEUDO_COVARIANCE_POWER)
