"""Masks from a mixture of directions, and with them more talkers than microphones."""

import dataclasses
from typing import NamedTuple

import numpy as np

from .._core import sizes
from .._core.backends import (
    Backend,
    load,
    move_like,
    namespace,
    on_host,
    resolve_backend,
    stage,
    to_numpy,
    working_on,
)
from .._core.checks import check_count, check_positive
from .._core.inputs import as_floating
from .._core.interfaces import Array, PerSample
from .._core.linalg import adjoint, identity, orthogonalise, power, row_power, solve_definite, with_bits
from .._core.loop import MAX_ITER
from .._core.samples import own_threads
from .._core.stacks import flat, grouped, join, pad, spans
from .._core.whitening import whiten
from .._kernels import KernelChoice, Kernels, resolve_kernels
from . import angular
from .alignment import align, permuted
from .angular import Mixture
from .images import BINS_PER_GROUP, SILENCE, smooth_over_frequency
from .recording import MAX_SOURCES
from .transform import MAX_MICROPHONES, as_complex_spectra

_STEPS_BY_BIN, _JOINT_STEPS = 20, 6
_LEAST_PRIOR, _RIDGE = 0.02, 1e-5
_SQUARINGS = 3


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class CACGMMResult:
    """A mixture of complex angular central Gaussians for each bin.

    Attributes
    ----------
    masks : (..., bins, n_sources, frames)
        The posteriors, which add up to 1. ``masks * X[..., :1, :]`` are the sources at the first channel.
    weights : (..., bins, n_sources)
    covariances : (..., bins, n_sources, channels, channels)
        Each has a trace of 1.
    """

    masks: Array
    weights: Array
    covariances: Array

    def __repr__(self) -> str:
        return f"CACGMMResult(masks={tuple(self.masks.shape)} {self.masks.dtype})"


def cacgmm(
    X: Array,
    n_sources: int,
    *,
    n_iter: int = 20,
    tol: float = 0,
    init: CACGMMResult | tuple[Array, Array] | None = None,
    seed: int | None = 0,
    sample_rate: float = 16_000,
    backend: Backend = None,
    kernels: KernelChoice = "auto",
) -> CACGMMResult:
    """Time-frequency masks from the direction of each frame, for any number of sources.

    EM fits a complex angular central Gaussian mixture to each bin (Ito, Araki and Nakatani 2016).

    Parameters
    ----------
    X : (..., bins, channels, frames)
        As from `stft`. A window of 64 to 128 ms suits speech.
    n_sources
        It may exceed the number of channels.
    n_iter
        The number of EM steps.
    tol
        Above 0, the steps are extrapolated by SQUAREM, and a bin stops before `n_iter` once its weights and
        covariances are estimated to be this close to their limit.
    init
        An earlier result, or ``(weights, covariances)`` shaped as in one. Its order of the sources is kept.
        Without it, a random start takes some steps of its own, in which the bins are put in one order.
    seed
        For the random start. All recordings and backends get the same one.
    sample_rate
        In hertz. It tells the aligner how far apart the bins are.
    backend, kernels
        As in `auxica`.

    Examples
    --------
    >>> import numpy as np, xica
    >>> audio = np.random.default_rng(0).normal(size=(2, 16000))
    >>> xica.cacgmm(xica.stft(audio, 16000, window_ms=64), 3).masks.shape
    (513, 3, 66)
    """
    given, place = as_complex_spectra(X), resolve_backend(backend)
    *batch, n_bins, size, n_frames = given.shape
    count = check_count("n_sources", n_sources, 1, MAX_SOURCES)
    n_iter, tol = check_count("n_iter", n_iter, 0, MAX_ITER), check_positive("tol", tol, or_zero=True)
    if not 2 <= size <= min(MAX_MICROPHONES, n_frames - 1):
        raise ValueError(
            f"X has {size} channels and {n_frames} frames, and EM needs 2 to {MAX_MICROPHONES} channels "
            "and more frames. The shape must be (..., bins, channels, frames)."
        )
    bin_hz = check_positive("sample_rate", sample_rate) / max(2 * n_bins - 2, 1)
    X = load(stage(given, place), place)
    with working_on(X), own_threads(X):
        xp, chosen = namespace(X), resolve_kernels(kernels, X)
        X = xp.reshape(X, (-1, n_bins, size, n_frames))
        peaks = xp.max(xp.abs(X), axis=(1, 2, 3), keepdims=True)
        X = X / xp.where(peaks > 0, peaks, 1.0)
        if init is None:
            starts = [_aligned_start(chosen, own, count, bin_hz, seed) for own in xp.unstack(X)]
            mixture = Mixture(*map(join, zip(*starts, strict=True)))
        else:
            mixture = _given_start(init, flat(X), (*batch, n_bins, count))
        mixture = angular.maximised(chosen, flat(X), mixture, n_iter, tol)
        found = _masks(chosen, flat(X), mixture), *mixture
        masks, weights, B = (xp.reshape(array, (*batch, n_bins, *array.shape[1:])) for array in found)
        return CACGMMResult(*(move_like(array, given) for array in (masks, weights[..., 0], B)))


class MaskSplitter(NamedTuple):
    """The mixture is fitted to white spectra, and gives the variances of a multichannel Wiener filter."""

    kernels: Kernels
    whitening: Array
    dewhitening: Array
    mixture: Mixture
    levels: Array
    """Of each talker at each microphone: (microphones, talkers)."""

    @classmethod
    def fitted(
        cls, kernels: Kernels, X: Array, count: int, bin_hz: float, seed: int | None = 0
    ) -> "MaskSplitter":
        """EM in each bin alone, one order for all, and steps in which neighbours say who is talking."""
        xp, whitening = namespace(X), whiten(kernels, X, False)[0]
        matrix, inverse = (xp.astype(array, X.dtype) for array in (whitening.matrix, whitening.inverse))
        start = _random_start(Z := kernels.transform(matrix, X), count, seed)
        mixture = kernels.repeat(angular.em_step, Z, start, times=_STEPS_BY_BIN)
        masks, B = _masks(kernels, Z, mixture), mixture.covariances
        order = _order(kernels, masks, X, _transformed(B, inverse), bin_hz)
        masks, mixture = permuted(masks, order), Mixture(start.weights, permuted(B, order))
        for _ in range(_JOINT_STEPS):
            prior = _prior(masks)
            mixture = Mixture(start.weights, kernels.run(angular.em_step, Z, mixture, PerSample(prior))[1])
            masks = _with_prior(_masks(kernels, Z, mixture), prior)
        return cls(kernels, matrix, inverse, mixture, to_numpy(xp.sum(power(xp, X) @ masks.mT, axis=0)))

    def images(self, X: Array, microphones: list[int], is_complete: bool) -> list[Array]:
        xp, Z = namespace(X), self.kernels.transform(self.whitening, X)
        masks = likelihoods = _masks(self.kernels, Z, self.mixture)
        for _ in range(_JOINT_STEPS):
            masks = _with_prior(likelihoods, _prior(masks))
        (n_bins, count, n_frames), size = masks.shape, Z.shape[1]
        entries = max(sizes.HOST_TILE_ENTRIES if on_host(X) else sizes.GPU_TILE_ENTRIES)
        most = entries // (count * size * n_frames)
        rows = xp.take(self.dewhitening, move_like(np.array(microphones), X), axis=1)
        parts = (Z, masks, self.mixture.covariances, rows)
        heard = join([_wiener_images(*(part[bins, ...] for part in parts)) for bins in spans(n_bins, most)])
        return [heard[:, :, number, :] for number in range(len(microphones))]


def _aligned_start(kernels: Kernels, X: Array, count: int, bin_hz: float, seed: int | None) -> Mixture:
    n_bins = X.shape[0]
    X = pad(X, -(-n_bins // BINS_PER_GROUP) * BINS_PER_GROUP, 0, X[-1:, ...])
    found = MaskSplitter.fitted(kernels, X, count, bin_hz, seed)
    B = angular.unit_trace(namespace(X), _transformed(found.mixture.covariances, found.dewhitening))
    return Mixture(found.mixture.weights[:n_bins, ...], B[:n_bins, ...])


def _transformed(B: Array, matrix: Array) -> Array:
    return matrix[:, None, ...] @ B @ adjoint(namespace(B), matrix)[:, None, ...]


def _wiener_images(Z: Array, masks: Array, B: Array, rows: Array) -> Array:
    """``v_k B_k (sum_l v_l B_l)^-1 z`` with ``v_k = g_k z^H B_k^-1 z``, as (bins, sources, rows, frames)."""
    xp, (n_bins, count, size, _) = namespace(Z), B.shape
    eye = identity(xp, B)
    B = B + _RIDGE * eye
    distances = xp.vecdot(Z[:, None, ...], solve_definite(xp, B, eye) @ Z[:, None, ...], axis=-2)
    variances = xp.astype(masks * xp.abs(distances) + SILENCE**0.5, Z.dtype)
    total = xp.reshape(variances.mT @ xp.reshape(B, (n_bins, count, -1)), (n_bins, -1, size, size))
    pulled = solve_definite(xp, total, Z.mT[..., None])[..., 0].mT
    return variances[:, :, None, :] * (rows[:, None, ...] @ B @ pulled[:, None, ...])


def _masks(kernels: Kernels, X: Array, mixture: Mixture) -> Array:
    xp, shape = namespace(X), (*mixture.weights.shape[:2], X.shape[-1])
    out = xp.empty(shape, dtype=mixture.weights.dtype, device=X.device)
    return kernels.map(angular.masks, X, out, *kernels.run(angular.densities, None, mixture))


def _prior(masks: Array) -> Array:
    return smooth_over_frequency(masks) + _LEAST_PRIOR


def _with_prior(masks: Array, prior: Array) -> Array:
    shares = flat(grouped(masks, masks.shape[0] // BINS_PER_GROUP) * prior[:, None, ...])
    return shares / namespace(masks).sum(shares, axis=1, keepdims=True)


def _order(kernels: Kernels, masks: Array, X: Array, B: Array, bin_hz: float) -> Array:
    """The aligner takes the masked amplitudes for sources, and the principal axes of B for directions."""
    xp, (n_bins, count, _) = namespace(X), masks.shape
    amplitudes = xp.astype(xp.sqrt(masks * xp.sum(power(xp, X), axis=1, keepdims=True)), xp.complex64)
    for _ in range(_SQUARINGS):
        B = angular.unit_trace(xp, B)
        B = B @ B
    axes = with_bits(xp, B[..., 0], 32) + SILENCE**0.5
    axes = axes / xp.sqrt(row_power(xp, axes))
    eye = xp.broadcast_to(identity(xp, amplitudes), (n_bins, count, count))
    return align(kernels, amplitudes, eye, orthogonalise(xp, axes), bin_hz)


def _random_start(X: Array, count: int, seed: int | None) -> Mixture:
    n_bins, size, _ = X.shape
    axes = np.random.default_rng(seed).normal(size=(count, size, 1, 2)) @ [1, 1j]
    B = np.eye(size) + axes * axes.conj().mT
    return _given_start((np.full(count, 1 / count), B), X, (n_bins, count))


def _given_start(init: CACGMMResult | tuple[Array, Array], X: Array, shape: tuple[int, ...]) -> Mixture:
    xp, size = namespace(X), X.shape[1]
    pair = (init.weights, init.covariances) if isinstance(init, CACGMMResult) else init
    weights, B = (to_numpy(as_floating(array, "init")) for array in pair)
    try:
        np.linalg.cholesky(B + _RIDGE * abs(B).max() * np.eye(size))
        weights, B = np.broadcast_to(weights, shape), np.broadcast_to(B, (*shape, size, size))
        if not (np.isfinite(B).all() and np.isfinite(weights).all() and weights.min() >= 0):
            raise ValueError
    except ValueError:
        raise ValueError(
            f"init must hold weights of shape {shape} that are not negative, and positive definite "
            f"covariances of shape {(*shape, size, size)}."
        ) from None
    weights, B = weights.reshape(-1, shape[-1], 1), B.reshape(-1, shape[-1], size, size)
    B = B / np.trace(B, axis1=-2, axis2=-1)[..., None, None]
    B = xp.astype(move_like(B, X), X.dtype)
    return Mixture(xp.astype(move_like(weights.copy(), X), xp.real(B).dtype), B)
