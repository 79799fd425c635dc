"""The public functions: documentation and checks."""

import functools

import numpy as np

from .._core.backends import Backend, move_like, namespace, resolve_backend, stage, to_numpy, working_on
from .._core.checks import check_choice, check_count, check_positive
from .._core.inputs import as_spectra, explaining_overflow
from .._core.interfaces import Array, Formula
from .._core.linalg import is_complex
from .._core.loop import MAX_ITER, Status
from .._core.report import ConvergenceWarning, RankWarning, warn_where
from .._kernels import KernelChoice, resolve_kernels
from .engine import fit_sources, separate
from .iva_fit import IVAFit
from .iva_result import IVAResult
from .models import TIED_MODELS
from .models.base import TiedModel
from .models.contrast import Contrast, checked_contrast
from .models.low_rank import LowRank
from .models.spherical import Spherical
from .rules import RULES
from .start import Start, checked_rows, count_sources

MAX_CHANNELS = 64
MAX_BASES = 64
_CALLER = 4


def auxiva(
    X: Array,
    n_components: int | None = None,
    *,
    model: str | Contrast = "laplace",
    method: str = "auto",
    init: IVAResult | Array | None = None,
    max_iter: int = 1000,
    tol: float = 3e-3,
    backend: Backend = None,
    kernels: KernelChoice = "auto",
) -> IVAResult:
    """Independent vector analysis by auxiliary functions.

    A source's density depends on its norm over all bins, so the bins come out in one order. To separate a
    recording, `xica.separate` is easier and usually better.

    Parameters
    ----------
    X : (..., bins, channels, frames)
        Spectra, as from `xica.stft`. Leading axes are independent recordings. It is never modified.
    n_components
        Separate only this many principal components of each bin.
    model
        "laplace"; "gauss", whose variance changes from frame to frame; or a `Contrast` of a source's
        root mean square over the bins.
    method
        The update rule, as in `auxica`: "auxica1" is iterative projection. "auto" is that, but "auxica2" for
        two sources.
    init
        An earlier result to go on from, or a (sources, channels) matrix, for all bins or for each. By
        default the first channels are the first estimate of the sources.
    max_iter
        The most sweeps.
    tol
        A recording stops when the root mean square of its relative gradient, over all bins and off the
        diagonal, is smaller. With 0, exactly `max_iter` sweeps run.
    backend, kernels
        As in `auxica`.

    Examples
    --------
    >>> import xica
    >>> audio = xica.datasets.mixture("sparse", 2, 16000, dtype="float32", seed=0).signals
    >>> result = xica.auxiva(xica.stft(audio, 16000, window_ms=32), max_iter=10, tol=0)
    >>> xica.istft(result.project_back(), 16000).shape
    (2, 16000)
    """
    if isinstance(model, Contrast):
        tied, functions = Spherical(checked_contrast(model)), model.functions
        return _separate(X, n_components, tied, 0, method, init, max_iter, tol, backend, kernels, functions)
    check_choice("model", model, TIED_MODELS)
    return _separate(
        X, n_components, TIED_MODELS[model], 0, method, init, max_iter, tol, backend, kernels, []
    )


def ilrma(
    X: Array,
    n_components: int | None = None,
    *,
    n_bases: int = 2,
    seed: int | None = 0,
    method: str = "auto",
    init: IVAResult | Array | None = None,
    max_iter: int = 1000,
    tol: float = 1e-3,
    backend: Backend = None,
    kernels: KernelChoice = "auto",
) -> IVAResult:
    """Independent low-rank matrix analysis.

    Each source is Gaussian, with a spectrogram of variances that has rank `n_bases`. The other options are
    those of `auxiva`.

    Parameters
    ----------
    n_bases
        Few suit speech, and more suit music.
    seed
        For the first bases and activations. All recordings and backends get the same ones.
    """
    model = LowRank(check_count("n_bases", n_bases, 1, MAX_BASES))
    return _separate(X, n_components, model, seed, method, init, max_iter, tol, backend, kernels, [])


def _separate(
    X: Array,
    n_components: int | None,
    model: TiedModel,
    seed: int | None,
    method: str,
    init: IVAResult | Array | None,
    max_iter: int,
    tol: float,
    backend: str | None,
    kernels: str,
    user_functions: list[Formula],
) -> IVAResult:
    check_choice("method", method, ["auto", *RULES])
    backend, given = resolve_backend(backend), as_spectra(X)
    _check_shape(given.shape)
    X = stage(given, backend)
    *_, n_bins, n_channels, n_frames = X.shape
    rows = None if init is None else _checked_start(init, X)
    n_sources = count_sources(n_components, n_channels, rows)
    tol, max_iter = check_positive("tol", tol, or_zero=True), check_count("max_iter", max_iter, 0, MAX_ITER)
    chosen = resolve_kernels(kernels, X, n_sources, user_functions)

    # An earlier result is continued as it is only if its factors fit.
    resumes = isinstance(init, IVAResult) and init.activations.shape[-3::2] == (
        n_frames,
        getattr(model, "n_bases", 0),
    )
    parameters = (resumes and model.resume(init)) or model.start(n_bins, n_sources, n_frames, seed)
    start = Start(np.eye(n_sources, n_channels) if rows is None else rows, parameters).for_each(
        X, X.shape[:-3]
    )
    fit = IVAFit(chosen, method, model, n_sources, tol, max_iter, keeps_scale=resumes)
    # A spectrum has no mean to speak of, but real signals have their channels' offsets.
    solve = functools.partial(fit_sources, chosen, not is_complex(namespace(X), X), fit)
    with explaining_overflow(X):
        fields = separate(solve, X, X.shape[:-3], n_sources, start, backend)
    result = IVAResult(
        **{name: move_like(a, given) for name, a in fields.items()}, method=method, kernels=chosen.name
    )
    _warn_about(result, fit)
    return result


def _checked_start(init: IVAResult | Array, X: Array) -> Array:
    if not isinstance(init, IVAResult):
        return checked_rows(init, X)
    if (shape := (*init.demixing.shape[:-2], init.demixing.shape[-1])) != tuple(X.shape[:-1]):
        raise ValueError(f"init is the result for (..., bins, channels) = {shape}, but X has {X.shape[:-1]}.")
    with working_on(init.scale):
        return init.scale[..., None] * init.demixing


def _check_shape(shape: tuple[int, ...]) -> None:
    *_, n_channels, n_frames = shape
    if n_frames <= n_channels or n_channels > MAX_CHANNELS:
        raise ValueError(
            f"X has {n_channels} channels and {n_frames} frames, and separation needs more frames than "
            f"channels, and at most {MAX_CHANNELS} channels. The shape must be (..., bins, channels, "
            "frames): put the axes in that order, or use a shorter window."
        )


def _warn_about(result: IVAResult, fit: IVAFit) -> None:
    status, rank = to_numpy(result.status), to_numpy(result.rank).max(axis=-1)
    if not rank.any():
        raise ValueError("X holds no signal: it is all zeros, or too faint for its dtype.")
    if (is_deficient := status == Status.RANK_DEFICIENT).any():
        text = (
            f"X has rank {rank[is_deficient][0]}, so it holds fewer than "
            f"{fit.n_sources} sources: channels are silent or duplicated. The other outputs are empty."
        )
        warn_where(is_deficient, RankWarning, text, _CALLER)
    if fit.tol and (is_open := ~to_numpy(result.converged) & (rank > 0)).any():
        text = (
            f"X has not converged to tol={fit.tol:g} in {fit.max_iter} iterations. "
            "Raise max_iter, go on with init=result, or pass tol=0 for a fixed number of sweeps."
        )
        warn_where(is_open, ConvergenceWarning, text, _CALLER)
