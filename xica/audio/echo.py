"""Weighted prediction error (Nakatani et al. 2010): late echo is what earlier frames predict.

In each bin, with ``p_t`` the frames ``x_{t-delay}, ..., x_{t-delay-taps+1}`` in one column::

    v_t = mean over the channels of |y_t|^2
    G   = (sum_t x_t p_t^H / v_t) (sum_t p_t p_t^H / v_t)^-1
    y_t = x_t - G p_t
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .._core import sizes
from .._core.backends import Backend, load, move_like, namespace, on_host, resolve_backend, stage, working_on
from .._core.checks import check_count
from .._core.interfaces import Array
from .._core.linalg import adjoint, identity, power, tiny, to_double
from .._core.samples import for_each
from .._core.stacks import contiguous, join, pad, spans
from .frames import OVERLAP, analyse, framed, joined, synthesise, window_size
from .transform import as_complex_spectra

_LEAST_VARIANCE = 1e-10  # Beside the loudest frame of any bin.
_RIDGE = 1e-13  # For dead and duplicated channels.
_MOST_REGRESSORS = 1024
# For `separate`. With fewer frames for each regressor, the filters would take speech for echo.
_WINDOW_MS, _DELAY, _N_ITER = 64, 4, 3
_MOST_TAPS, _MOST_OWN_REGRESSORS, _FRAMES_PER_REGRESSOR = 16, 128, 6


def wpe(X: Array, taps: int = 10, delay: int = 3, *, n_iter: int = 3, backend: Backend = None) -> Array:
    """Remove late echo from spectra, by weighted prediction error.

    Parameters
    ----------
    X : (..., bins, channels, frames)
        As from `stft`. A window of 64 ms suits the defaults.
    taps
        How many earlier frames predict the echo.
    delay
        The age of the latest of them, in frames. Earlier reflections stay.
    n_iter
        How often the variances and the filters are estimated.
    backend
        As in `auxica`.

    Returns
    -------
    Spectra of the same shape and dtype. The sums are taken in double precision.

    Examples
    --------
    >>> import numpy as np, xica
    >>> audio = np.random.default_rng(0).normal(size=(2, 16000))
    >>> xica.wpe(xica.stft(audio, 16000, window_ms=64)).shape
    (513, 2, 66)
    """
    given, place = as_complex_spectra(X), resolve_backend(backend)
    *_, n_bins, n_channels, n_frames = given.shape
    taps = check_count("taps", taps, 1, max(_MOST_REGRESSORS // n_channels, 1))
    delay, n_iter = check_count("delay", delay, 1), check_count("n_iter", n_iter, 1)
    if n_frames <= (fewest := delay + taps * n_channels):
        raise ValueError(
            f"X has {n_frames} frames, and {taps} taps on {n_channels} channels would predict all of "
            f"{fewest}. The shape must be (..., bins, channels, frames). Use fewer taps or a longer clip."
        )
    X = load(stage(given, place), place)
    with working_on(X):
        xp = namespace(X)
        recordings = xp.reshape(X, (-1, n_bins, n_channels, n_frames))
        dry = xp.empty(recordings.shape, dtype=X.dtype, device=X.device)
        for i in range(recordings.shape[0]):
            _fit_predictor(recordings[i, ...], taps, delay, n_iter, dry=dry[i, ...])
        return move_like(xp.reshape(dry, X.shape), given)


class Dereverberator(NamedTuple):
    """The filters for one room and array."""

    predictor: Array
    size: int
    """Of the window."""

    @classmethod
    def fitted(
        cls, audio: Array, sample_rate: float, usable: Callable[[int, int], Array]
    ) -> "Dereverberator":
        """``usable(size, n_earlier)`` says which frames of the audio can be predicted from those before."""
        size, n_channels = window_size(sample_rate, _WINDOW_MS), audio.shape[0]
        n_usable = int(usable(size, _DELAY).sum())
        taps = min(
            n_usable // (_FRAMES_PER_REGRESSOR * n_channels), _MOST_TAPS, _MOST_OWN_REGRESSORS // n_channels
        )
        if not taps:
            raise ValueError(
                f"{n_usable * size / OVERLAP / sample_rate:.2g} s of sound are too short to dereverberate."
            )
        [frames] = framed([audio], size)
        weights = move_like(np.float64(usable(size, _DELAY + taps - 1)), audio)
        return cls(_fit_predictor(analyse(frames, "hann"), taps, _DELAY, _N_ITER, weights), size)

    def dried(self, blocks: Iterable[Array], n_samples: int) -> Iterator[Array]:
        return joined(self._dry_frames(blocks), n_samples)

    def _dry_frames(self, blocks: Iterable[Array]) -> Iterator[Array]:
        past, n_past = None, _DELAY + self.predictor.shape[2] // self.predictor.shape[1] - 1
        for frames in framed(blocks, self.size):
            X = analyse(frames, "hann")
            X = join([pad(X[..., :0], n_past, -1) if past is None else past, X], -1)
            past = contiguous(X[..., -n_past:])
            yield synthesise(_without_echo(X, self.predictor, _DELAY), "hann")


def _fit_predictor(
    X: Array, taps: int, delay: int, n_iter: int, weights: Array = 1.0, dry: Array = None
) -> Array:
    """G for (bins, channels, frames) spectra, whose frames count with these weights. `dry` gets y."""
    xp, (n_bins, size, _) = namespace(X), X.shape
    peak = float(xp.max(xp.abs(X))) or 1.0
    floor = _LEAST_VARIANCE * xp.max(xp.sum(xp.abs(X / peak) ** 2, axis=1)) + tiny(xp, X)
    G = xp.empty((n_bins, size, taps * size), dtype=xp.complex128, device=X.device)

    eye = identity(xp, G.mT)
    ridge, least = 1 + _RIDGE * eye, tiny(xp, X) * eye

    def fit(bins: slice) -> None:
        y = x = to_double(xp, X[bins, ...]) / peak
        padded = join([pad(x[..., :0], delay + taps - 1, -1), x], -1)
        real, imag = (_with_past(contiguous(part(padded)), taps, delay) for part in (xp.real, xp.imag))
        for _ in range(n_iter):
            variance = xp.maximum(xp.sum(power(xp, y), axis=1, keepdims=True), floor)
            sums = _products(real, imag, xp.sqrt(weights / variance))
            R = sums[:, size:, size:]
            R *= ridge
            G[bins, ...] = g = adjoint(xp, xp.linalg.solve(R + least, sums[:, size:, :size]))
            g = xp.concat([xp.real(g), xp.imag(g)], axis=1)
            left, right = g @ real[:, size:, :], g @ imag[:, size:, :]
            y = x - _complex(left[:, :size, :] - right[:, size:, :], left[:, size:, :] + right[:, :size, :])
        if dry is not None:
            dry[bins, ...] = xp.astype(peak * y, dry.dtype)

    _by_bins(X, taps, fit)
    return G


def _without_echo(X: Array, G: Array, delay: int) -> Array:
    """``x_t - G p_t`` for (bins, channels, frames) spectra, which begin with the past of the first."""
    xp, (n_bins, size, n_frames) = namespace(X), X.shape
    taps = G.shape[-1] // size
    dry = xp.empty((n_bins, size, n_frames - (delay + taps - 1)), dtype=X.dtype, device=X.device)

    def fill(bins: slice) -> None:
        x = _with_past(X[bins, ...], taps, delay)
        dry[bins, ...] = x[:, :size, :] - xp.astype(G[bins, ...], X.dtype) @ x[:, size:, :]

    _by_bins(X, taps, fill)
    return dry


def _by_bins(X: Array, taps: int, work: Callable[[slice], None]) -> None:
    entries = 2 * math.prod(X.shape) * taps
    most = sizes.ECHO_TILE_ENTRIES[not on_host(X)] * X.shape[0] // entries
    tiles = list(spans(X.shape[0], most))
    for_each(X, lambda number: work(tiles[number]), len(tiles), entries)


def _with_past(x: Array, taps: int, delay: int) -> Array:
    """The columns ``(x_t, p_t)``, for the frames that have a whole past."""
    first, end = delay + taps - 1, x.shape[-1]
    return join([x[..., first - age : end - age] for age in (0, *range(delay, first + 1))], 1)


def _products(real: Array, imag: Array, gains: Array) -> Array:
    """``C C^H`` for ``C = gains (real + i imag)``, in 3/8 of the operations of a complex product."""
    real, imag = real * gains, imag * gains
    cross = imag @ real.mT
    real += imag
    return _complex(real @ real.mT - (cross + cross.mT), cross - cross.mT)


def _complex(real: Array, imag: Array) -> Array:
    xp = namespace(real)
    return real + 1j * xp.astype(imag, xp.complex128)
