"""The public functions: documentation and checks."""

from typing import Literal

from .._core.backends import Backend, move_like, resolve_backend, stage, to_numpy
from .._core.checks import check_choice, check_count, check_positive
from .._core.inputs import as_spectra, explain_overflow
from .._core.interfaces import Array, Formula
from .._core.loop import MAX_ITER, Status
from .._core.report import ConvergenceWarning, RankWarning, warn_where
from .._core.whitening import NotFiniteError
from .._kernels import resolve_kernels
from .contrasts import LAPLACE, Contrast, resolve_contrast
from .ica import METHODS, KernelChoice, Method
from .iva_batch import can_resume, first_estimate, solve_batch
from .iva_models import GAUSS, LowRank, Model, Spherical
from .iva_result import IVAResult
from .iva_solver import Solver

MAX_CHANNELS = 64
MAX_BASES = 64
_MODELS = {"laplace": LAPLACE, "gauss": GAUSS}
_CALLER = 4


def auxiva(
    X: Array,
    n_components: int | None = None,
    *,
    model: Literal["laplace", "gauss"] | Contrast = "laplace",
    method: Method = "auto",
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
    if not isinstance(model, Contrast):
        check_choice("model", model, _MODELS)
    contrast = resolve_contrast(model) if isinstance(model, Contrast) else _MODELS[model]
    functions = contrast.functions if isinstance(model, Contrast) else []
    return _separate(
        X, n_components, Spherical(contrast), 0, 0, method, init, max_iter, tol, backend, kernels, functions
    )


def ilrma(
    X: Array,
    n_components: int | None = None,
    *,
    n_bases: int = 2,
    seed: int | None = 0,
    method: Method = "auto",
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
    n_bases = check_count("n_bases", n_bases, 1, MAX_BASES)
    return _separate(
        X, n_components, LowRank(), n_bases, seed, method, init, max_iter, tol, backend, kernels, []
    )


def _separate(
    X: Array,
    n_components: int | None,
    model: Model,
    n_bases: int,
    seed: int | None,
    method: str,
    init: IVAResult | Array | None,
    max_iter: int,
    tol: float,
    backend: str | None,
    kernels: str,
    user_functions: list[Formula],
) -> IVAResult:
    check_choice("method", method, METHODS)
    backend, given = resolve_backend(backend), as_spectra(X)
    _check_shape(given.shape)
    X = stage(given, backend)
    start = first_estimate(X, n_components, n_bases, seed, init)
    n_sources = start.W.shape[-2]
    solver = Solver(
        model,
        n_sources,
        method,
        tol=check_positive("tol", tol, or_zero=True),
        max_iter=check_count("max_iter", max_iter, 0, MAX_ITER),
        kernels=resolve_kernels(kernels, X, n_sources, user_functions),
        resumes=can_resume(init, X.shape[-1], n_bases),
    )
    try:
        arrays = solve_batch(solver, X, start, backend)
    except NotFiniteError:
        explain_overflow(X)
    result = IVAResult(
        **{name: move_like(array, given) for name, array in arrays.items()},
        method=method,
        kernels="fused" if solver.has_run_fused else "reference",
    )
    _warn_about(result, solver)
    return result


def _check_shape(shape: tuple[int, ...]) -> None:
    *_, n_channels, n_frames = shape
    if n_frames <= n_channels or n_channels > MAX_CHANNELS:
        raise ValueError(
            f"X has {n_channels} channels and {n_frames} frames, and separation needs more frames than "
            f"channels, and at most {MAX_CHANNELS} channels. The shape must be (..., bins, channels, "
            "frames): put the axes in that order, or use a shorter window."
        )


def _warn_about(result: IVAResult, solver: Solver) -> None:
    status, rank = to_numpy(result.status), to_numpy(result.rank).max(axis=-1)
    if not rank.any():
        raise ValueError("X holds no signal: it is all zeros, or too faint for its dtype.")
    if (is_deficient := status == Status.RANK_DEFICIENT).any():
        text = (
            f"X has rank {rank[is_deficient][0]}, so it holds fewer than "
            f"{solver.n_sources} sources: channels are silent or duplicated. The other outputs are empty."
        )
        warn_where(is_deficient, RankWarning, text, _CALLER)
    if solver.tol and (is_open := ~to_numpy(result.converged) & (rank > 0)).any():
        text = (
            f"X has not converged to tol={solver.tol:g} in {solver.max_iter} iterations. "
            "Raise max_iter, go on with init=result, or pass tol=0 for a fixed number of sweeps."
        )
        warn_where(is_open, ConvergenceWarning, text, _CALLER)
