"""The paper's SNR from small matrices alone: no estimate of a source is ever formed."""

from typing import NamedTuple

from .._core.backends import namespace
from .._core.interfaces import Array, Evaluator, Namespace
from .._core.linalg import adjoint, diagonal, invert_unit_rows, power, row_power, tiny, to_double
from .._core.stacks import pad
from .._core.whitening import Whitening
from ..metrics.assignment import best_mean
from ..metrics.separation import snr_from_moments
from .generation import Batch


class Truth(NamedTuple):
    """Of the whitened data z, and of the references r: each source as it reaches the first channel."""

    wanted: Array
    """``E[|r|^2]``, as a column."""
    overlap: Array
    """``E[r z^H]``."""
    whiteness: Array
    """``E[z z^H]``: the identity, but for rounding that would cap the SNR."""
    first_channel: Array
    """The row of the dewhitening matrix that gives the first channel."""


def truth_of(batch: Batch, whitening: Whitening, is_centred: bool) -> Truth:
    xp, n_sources = namespace(batch.mixing), batch.mixing.shape[-2]
    mixing = to_double(xp, batch.mixing)
    to_white, offset = whitening.matrix @ mixing, whitening.matrix @ whitening.mean
    with_latents = batch.moments @ adjoint(xp, to_white) - batch.mean @ adjoint(xp, offset)
    whiteness = to_white @ with_latents - offset @ adjoint(xp, to_white @ batch.mean - offset)
    gains = mixing[:, :1, :n_sources].mT
    # Centring takes the sources' means out of every estimate, so the references lose them too.
    powers = diagonal(xp, batch.moments) - is_centred * power(xp, batch.mean)
    wanted = power(xp, gains) * powers[:, :n_sources]
    return Truth(wanted, gains * with_latents[:, :n_sources], whiteness, whitening.inverse[:, :1])


def mean_snr(kernels: Evaluator, estimates: list[Array], truth: Truth) -> Array:
    """(estimates, trials). A source that was not found scores 0 dB, and a silent one makes the score NaN."""
    xp, (n_trials, n_sources, _) = namespace(truth.wanted), truth.wanted.shape
    pairs = xp.concat([kernels.run(_pairwise_snr, None, W, *truth)[0] for W in estimates])
    is_finite = xp.isfinite(pairs)
    snr = best_mean(pad(xp.where(is_finite, pairs, 0.0), n_sources, -1))
    return xp.where(xp.all(is_finite, axis=(1, 2)), snr, xp.nan).reshape(len(estimates), n_trials)


def unit_rows(xp: Namespace, W: Array) -> Array:
    """A row of zeros, for a source that was not found, stays so."""
    return W / xp.sqrt(row_power(xp, W) + tiny(xp, W))


def _pairwise_snr(
    xp: Namespace, _: None, W: Array, wanted: Array, overlap: Array, whiteness: Array, first_channel: Array
) -> tuple[Array]:
    rows = unit_rows(xp, xp.astype(W, whiteness.dtype))
    inverse, _ = invert_unit_rows(xp, rows)
    projected = (first_channel @ inverse).mT * rows
    given = diagonal(xp, projected @ whiteness @ adjoint(xp, projected))
    return (snr_from_moments(xp, wanted, given.mT, overlap @ adjoint(xp, projected), rescale=False),)
