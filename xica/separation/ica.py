"""The public functions: documentation and checks."""

import itertools
from typing import Literal

import numpy as np

from .._core.backends import Backend, move_like, namespace, resolve_backend, stage, to_numpy, working_on
from .._core.checks import check_choice, check_count, check_positive
from .._core.inputs import as_signals, check_separable
from .._core.interfaces import Array, Fields
from .._core.linalg import is_complex
from .._core.loop import MAX_ITER, Status
from .._kernels import KernelChoice, resolve_kernels
from .diagnostics import find_outliers
from .engine import separate
from .estimate import Plan
from .ica_fit import ICAFit
from .models import MODELS
from .models.base import SourceModel
from .models.contrast import Contrast, Fixed, checked_contrast
from .report import warn_about
from .result import ICAResult
from .rules import RULES
from .start import Start, checked_rows, count_sources

type Centring = bool | Literal["auto"]


def auxica(
    X: Array,
    n_components: int | None = None,
    *,
    method: str = "auto",
    contrast: str | Contrast = "auto",
    center: Centring = "auto",
    whiten: bool = True,
    init: ICAResult | Array | None = None,
    max_iter: int = 1000,
    tol: float | None = None,
    history: bool = False,
    backend: Backend = None,
    kernels: KernelChoice = "auto",
) -> ICAResult:
    """Independent component analysis by auxiliary functions (Ono, Miyabe and Sagayama).

    Minimises ``J(W) = sum_k E[G(|y_k|)] - log|det W|`` over ``y = W x``, with no step size and no
    orthogonality constraint. J never rises while the source models stay the same.

    Parameters
    ----------
    X : (..., channels, samples)
        Real or complex. Leading axes are independent problems. It is never modified.
    n_components
        Separate only this many principal components. By default, as many as the data's rank.
    method
        "auto" takes quasi-Newton steps, with an auxiliary-function sweep as their safeguard. "auxica1" and
        "auxica2" are the paper's rules, one row or one pair of rows at a time. "iss" is iterative source
        steering, "ip2" iterative projection of two rows, and "ipa" iterative projection with adjustment.
    contrast
        G: "logcosh", "laplace" or a `Contrast`. "auto" is log cosh for super-Gaussian sources and
        ``r^2 / 2 - log cosh r`` for sub-Gaussian ones, chosen per source. Problems that hold the latter are
        finished by the "auto" method, whichever was asked for.
    center
        Whether to subtract each channel's mean. "auto" centres real data, and complex data only where its
        mean is clearly not zero.
    whiten
        Start from the principal components. With False, start from the channels as they are.
    init
        Start from an earlier result, or from a (..., sources, channels) matrix, and keep its order.
    max_iter
        The most iterations: sweeps over all sources, or quasi-Newton trial steps.
    tol
        A problem stops when every entry of its relative gradient is smaller. The default is 1e-4 in single
        precision and 1e-6 in double, or 1e-3 and 1e-4 for "laplace".
        With 0, exactly `max_iter` iterations run.
    history
        Record the objective after each iteration. This costs a further pass each time.
    backend
        Where the work runs: None where X lives, "numpy", "cupy", or "auto" for the GPU if one is usable.
        Results come back as the kind of array that went in. A PyTorch tensor is read in place, and no
        gradients flow back to it.
    kernels
        "fused" compiles the formulas, and "reference" runs them as plain array code. "auto" compiles what is
        worth it, and falls back to array code. Named rules are fused up to 16 sources. The choice changes
        speed and rounding, never the algorithm.

    Returns
    -------
    ICAResult

    Warns
    -----
    ConvergenceWarning, RankWarning, IdentifiabilityWarning, OutlierWarning
        The result says which problems are concerned.

    Examples
    --------
    >>> import xica
    >>> trial = xica.datasets.mixture("sparse", n_sources=3, n_samples=1000, seed=0)
    >>> xica.auxica(trial.signals).sources.shape
    (3, 1000)
    """
    check_choice("method", method, ["auto", *RULES])
    return _separate(**locals())


def fastica(
    X: Array,
    n_components: int | None = None,
    *,
    contrast: str | Contrast = "auto",
    center: Centring = "auto",
    whiten: bool = True,
    init: ICAResult | Array | None = None,
    max_iter: int = 1000,
    tol: float | None = None,
    history: bool = False,
    backend: Backend = None,
    kernels: KernelChoice = "auto",
) -> ICAResult:
    """Symmetric FastICA, real or complex. The options and the result are those of `auxica`.

    The sources are exactly uncorrelated, so any start is first made orthogonal on the whitened data, and
    `tol` bounds the gradient among such matrices.
    """
    return _separate(method="fastica", **locals())


def natural_gradient(
    X: Array,
    n_components: int | None = None,
    *,
    step_size: float = 0.1,
    contrast: str | Contrast = "auto",
    center: Centring = "auto",
    whiten: bool = True,
    init: ICAResult | Array | None = None,
    max_iter: int = 5000,
    tol: float | None = None,
    history: bool = False,
    backend: Backend = None,
    kernels: KernelChoice = "auto",
) -> ICAResult:
    """The natural gradient, ``W += step_size * (I - E[phi(r) y y^H]) W``.

    The other options and the result are those of `auxica`. Large steps oscillate or diverge on heavy tails.
    """
    return _separate(method="natural_gradient", **locals())


def _separate(
    X: Array,
    n_components: int | None,
    method: str,
    contrast: str | Contrast,
    center: Centring,
    whiten: bool,
    init: ICAResult | Array | None,
    max_iter: int,
    tol: float | None,
    history: bool,
    backend: str | None,
    kernels: str,
    **options: float,
) -> ICAResult:
    check_choice("center", center, ("auto", True, False))
    check_choice("whiten", whiten, (True, False))
    check_choice("history", history, (True, False))
    backend = resolve_backend(backend)
    given = as_signals(X)
    check_separable(given.shape)
    X = stage(given, backend)
    xp = namespace(X)
    rows = init._minimiser if isinstance(init, ICAResult) else init
    rows = None if rows is None else checked_rows(rows, X, is_earlier_result=isinstance(init, ICAResult))
    n_sources = count_sources(n_components, X.shape[-2], rows)
    if rows is None and not whiten:
        if n_sources < X.shape[-2]:
            raise ValueError("With whiten=False, fewer components than channels need an init to start from.")
        rows = np.eye(n_sources)
    tol = default_tol(xp.finfo(X.dtype).bits, contrast) if tol is None else tol
    tol, max_iter = check_positive("tol", tol, or_zero=True), check_count("max_iter", max_iter, 0, MAX_ITER)
    model = source_model(contrast, method)
    plan = Plan(method, model, tol, max_iter, tuple(itertools.starmap(check_positive, options.items())))
    functions = contrast.functions if isinstance(contrast, Contrast) else []
    chosen = resolve_kernels(kernels, X, n_sources if method in RULES else 1, functions)

    parameters = model.resume(init) if isinstance(init, ICAResult) else None
    start = Start(rows, parameters or model.start(1, n_sources, X.shape[-1], 0)).for_each(X, X.shape[:-2])
    fit = ICAFit(chosen, plan, n_sources, keep_order=init is not None, history=history)
    fields = separate(
        chosen, X, X.shape[:-2], n_sources, centring(center, is_complex(xp, X)), fit, start, backend
    )
    with working_on(X):
        fields["outlier"] = find_outliers(fields["sources"], fields.pop("has_one_peak"))
        if ((status := to_numpy(fields["status"])) == Status.RANK_DEFICIENT).any():
            fields = _trimmed(fields)
    fields = {name: move_like(array, given) for name, array in fields.items()}
    result = ICAResult(**fields, method=method, kernels=chosen.name)
    warn_about(result, status, n_sources, tol, max_iter)
    return result


def _trimmed(fields: Fields) -> Fields:
    """Without the sources that no problem has."""
    count = min(fields["scale"].shape[-1], int(to_numpy(fields["rank"]).max()))
    if count == 0:
        raise ValueError("X holds no signal: every channel is constant, or too faint for its dtype.")
    rows = {name: fields[name][..., :count, :] for name in ("sources", "demixing", "_minimiser")}
    columns = {name: fields[name][..., :count] for name in ("mixing", "scale", "subgaussian", "identifiable")}
    return fields | rows | columns


def source_model(contrast: str | Contrast, method: str) -> SourceModel:
    if isinstance(contrast, Contrast):
        return Fixed(checked_contrast(contrast))
    if not isinstance(contrast, str):
        raise TypeError(f"contrast must be a name or an xica.Contrast(value, weight), not {contrast!r}.")
    check_choice("contrast", contrast, MODELS)
    # FastICA finds both kinds of source by itself.
    return MODELS["logcosh" if contrast == "auto" and method == "fastica" else contrast]


def centring(center: bool | str, has_phase: bool) -> bool | None:
    """As `whiten` takes it."""
    return bool(center) if center != "auto" else None if has_phase else True


def default_tol(bits: int, contrast: str | Contrast) -> float:
    # Near its corner the Laplace gradient magnifies the rounding of W a thousand times.
    single, double = (1e-3, 1e-4) if contrast == "laplace" else (1e-4, 1e-6)
    return single if bits == 32 else double
