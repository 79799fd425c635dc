"""The paper's SNR and the Amari index."""

import math
from collections.abc import Callable

from .._core.backends import move_like, namespace, stage, where_input_lives
from .._core.inputs import as_signals, check_finite
from .._core.interfaces import Array, Namespace
from .._core.linalg import diagonal, power, tiny, to_double
from .._core.samples import average, covariance
from .assignment import assign, best_mean


def snr(estimates: Array, references: Array, *, rescale: bool = False) -> Array:
    """The signal-to-noise ratio in dB, averaged over the sources, under the best permutation.

    The paper's score is ``snr(result.project_back(), mixture.images())``.

    Parameters
    ----------
    estimates, references : (..., sources, samples)
    rescale
        First give each estimate the gain and phase that fit its reference best. Use it for estimates of
        arbitrary scale, such as ``result.sources``. It scores the paper's trials about 5 dB higher.

    Returns
    -------
    (...)
    """
    return _matched(best_mean, estimates, references, rescale)


def best_permutation(estimates: Array, references: Array) -> Array:
    """For each reference, the index of its estimate, whatever their scales: shape (..., sources)."""
    return _matched(assign, estimates, references, rescale=True)


@where_input_lives
def _matched(choose: Callable[[Array], Array], estimates: Array, references: Array, rescale: bool) -> Array:
    """What `choose` makes of the stack of (reference, estimate) matrices of SNRs."""
    estimates = stage(template := as_signals(estimates, "estimates"), None)
    references = move_like(as_signals(references, "references"), estimates)
    *batch, size, n_samples = estimates.shape
    if estimates.shape != references.shape or size > n_samples:
        raise ValueError(
            "estimates and references must both have one shape (..., sources, samples), with more samples "
            f"than sources, but have {tuple(estimates.shape)} and {tuple(references.shape)}."
        )
    xp = namespace(estimates)
    both = xp.reshape(xp.concat([references, estimates], axis=-2), (-1, 2 * size, n_samples))
    moments = average(both, lambda x: covariance(xp, to_double(xp, x)))
    if not xp.all(xp.isfinite(moments)):
        check_finite(estimates, "estimates")
        check_finite(references, "references")
    powers, overlap = diagonal(xp, moments), moments[:, :size, size:]
    wanted, given = powers[:, :size, :], powers[:, size:, :].mT
    if not xp.all(wanted > 0):
        raise ValueError("A reference is silent, so it has no SNR. Leave that source out.")
    chosen = choose(snr_from_moments(xp, wanted, given, overlap, rescale))
    return move_like(xp.reshape(chosen, (*batch, *chosen.shape[1:])), template)


def snr_from_moments(xp: Namespace, wanted: Array, given: Array, overlap: Array, rescale: bool) -> Array:
    """Each pair's SNR, from a column of references' powers, a row of estimates' and their correlations."""
    if rescale:
        error = wanted - power(xp, overlap / xp.sqrt(given + tiny(xp, given)))
    else:
        error = wanted + given - 2 * xp.real(overlap)
    return xp.log(xp.maximum(error / wanted, float(xp.finfo(xp.float64).eps))) * (-10 / math.log(10))


@where_input_lives
def amari_index(demixing: Array, mixing: Array) -> Array:
    """How far ``demixing @ mixing`` is from a scaled permutation: 0 if it is one, and at most 1.

    With ``P = |demixing @ mixing|``, it is the sum over all rows and columns of ``sum / max - 1``, divided
    by ``2 K (K - 1)``. A row or column of zeros counts as the worst.

    Parameters
    ----------
    demixing : (..., K, channels)
    mixing : (..., channels, K)

    Returns
    -------
    (...)
    """
    demixing = as_signals(demixing, "demixing")
    mixing = move_like(as_signals(mixing, "mixing"), demixing)
    if demixing.shape[-2:] != mixing.mT.shape[-2:]:
        raise ValueError(
            "demixing must be (..., K, channels) and mixing (..., channels, K), "
            f"but they are {tuple(demixing.shape)} and {tuple(mixing.shape)}."
        )
    check_finite(demixing, "demixing")
    check_finite(mixing, "mixing")
    xp = namespace(demixing)
    dtype = xp.result_type(demixing, mixing)
    gains = xp.abs(xp.astype(demixing, dtype) @ xp.astype(mixing, dtype))
    size = gains.shape[-1]
    lines = xp.concat([gains, gains.mT], axis=-2)
    peak = xp.max(lines, axis=-1)
    spread = xp.where(peak > 0, xp.sum(lines, axis=-1) / (peak + tiny(xp, peak)), float(size))
    return xp.mean(spread - 1, axis=-1) / max(size - 1, 1)
