"""The public functions: documentation and checks."""

import itertools
import numbers
from typing import Literal, cast

import numpy as np

from .._core.backends import Backend, move_like, namespace, resolve_backend, stage, to_numpy, working_on
from .._core.checks import check_choice, check_count, check_positive
from .._core.inputs import as_signals, as_weights, check_separable, explaining_overflow
from .._core.interfaces import Array, Fields
from .._core.linalg import is_complex
from .._core.loop import MAX_ITER, Status
from .._kernels import KernelChoice, resolve_kernels
from .counting import count_components
from .engine import separate
from .estimate import Plan
from .ica_fit import ICAFit
from .models import MODELS
from .models.base import SourceModel
from .models.contrast import LOGCOSH, Contrast, Fixed, checked_contrast
from .models.switching import Switching
from .report import warn_about
from .result import ICAResult
from .rules import RULES
from .screening import Job, Screening
from .start import Start, checked_rows, count_sources

type Switch = bool | Literal["auto"]
type Components = int | float | Literal["auto"] | None

# The baselines keep the fixed models of their papers. FastICA finds both kinds of source with one.
_BASELINES_AUTO = {"fastica": MODELS["logcosh"], "natural_gradient": Switching(LOGCOSH)}


def auxica(
    X: Array,
    n_components: Components = None,
    *,
    method: str = "auto",
    contrast: str | Contrast = "auto",
    center: Switch = "auto",
    whiten: bool = True,
    init: ICAResult | Array | None = None,
    max_iter: int = 1000,
    tol: float | None = None,
    history: bool = False,
    sample_weight: Array | None = None,
    reject: Switch = "auto",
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
        How many principal components to separate. By default, as many as the data's rank. A number between 0
        and 1 takes those that hold this share of the variance, and "auto" those that stand above the noise.
    method
        "auto" takes quasi-Newton steps, with an auxiliary-function sweep as their safeguard. "auxica1" and
        "auxica2" are the paper's rules, one row or one pair of rows at a time. "iss" is iterative source
        steering, "ip2" iterative projection of two rows, and "ipa" iterative projection with adjustment.
    contrast
        G. "auto" learns each source's density, and tells Gaussian sources apart by their spectra. A named
        rule then runs with log cosh, and the "auto" method finishes the problems which that does not suit.
        "logcosh" is the paper's model. There are also "laplace", and a `Contrast` of your own.
    center
        Whether to subtract each channel's mean. "auto" centres real data, and complex data only where its
        mean is clearly not zero.
    whiten
        Start from whitened channels. With False, start from the channels as they are.
    init
        Start from an earlier result, or from a (..., sources, channels) matrix, and keep its order.
    max_iter
        The most iterations: sweeps over all sources, or quasi-Newton trial steps.
    tol
        A problem stops when every entry of its relative gradient is smaller. The default is 1e-4 in single
        precision and 1e-6 in double, or 1e-3 and 1e-4 for "laplace" and where method and contrast are "auto".
        With 0, exactly `max_iter` iterations run.
    history
        Record the objective after each iteration. This costs a further pass each time.
    sample_weight : (..., samples)
        How much each sample counts. One of weight 0 takes no part in the fit, and may be NaN.
    reject
        Whether to find glitches and bursts and leave them out of the fit. "auto" does so where method and
        contrast are "auto". They are marked in `result.rejected`.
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
    n_components: Components = None,
    *,
    contrast: str | Contrast = "auto",
    center: Switch = "auto",
    whiten: bool = True,
    init: ICAResult | Array | None = None,
    max_iter: int = 1000,
    tol: float | None = None,
    history: bool = False,
    sample_weight: Array | None = None,
    reject: Switch = "auto",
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
    n_components: Components = None,
    *,
    step_size: float = 0.1,
    contrast: str | Contrast = "auto",
    center: Switch = "auto",
    whiten: bool = True,
    init: ICAResult | Array | None = None,
    max_iter: int = 5000,
    tol: float | None = None,
    history: bool = False,
    sample_weight: Array | None = None,
    reject: Switch = "auto",
    backend: Backend = None,
    kernels: KernelChoice = "auto",
) -> ICAResult:
    """The natural gradient, ``W += step_size * (I - E[phi(r) y y^H]) W``.

    The other options and the result are those of `auxica`. Large steps oscillate or diverge on heavy tails.
    """
    return _separate(method="natural_gradient", **locals())


def _separate(
    X: Array,
    n_components: Components,
    method: str,
    contrast: str | Contrast,
    center: Switch,
    whiten: bool,
    init: ICAResult | Array | None,
    max_iter: int,
    tol: float | None,
    history: bool,
    sample_weight: Array | None,
    reject: Switch,
    backend: str | None,
    kernels: str,
    **options: float,
) -> ICAResult:
    check_choice("center", center, ("auto", True, False))
    check_choice("reject", reject, ("auto", True, False))
    check_choice("whiten", whiten, (True, False))
    check_choice("history", history, (True, False))
    backend, rule = resolve_backend(backend), _counting_rule(n_components)
    given = as_signals(X)
    check_separable(given.shape, n_components)
    X = stage(given, backend)
    xp, batch, centres = namespace(X), X.shape[:-2], centring(center, is_complex(namespace(X), X))
    weight = None if sample_weight is None else _checked_weight(sample_weight, X.shape, n_components)
    tol = default_tol(xp.finfo(X.dtype).bits, contrast, method) if tol is None else tol
    tol, max_iter = check_positive("tol", tol, or_zero=True), check_count("max_iter", max_iter, 0, MAX_ITER)
    model = source_model(contrast, method)

    rows = init._minimiser if isinstance(init, ICAResult) else init
    rows = None if rows is None else checked_rows(rows, X, is_earlier_result=isinstance(init, ICAResult))
    counts, wanted = None, None if rule else cast("int | None", n_components)
    if rule and rows is None:
        with explaining_overflow(X, weight):
            counts = count_components(X, rule, centres is not False, weight, backend)
        wanted = int(counts.max())
    n_sources = count_sources(wanted, X.shape[-2], rows)
    if rows is None and not whiten:
        if n_sources < X.shape[-2]:
            raise ValueError("With whiten=False, fewer components than channels need an init to start from.")
        rows = np.eye(n_sources)
    # A named rule begins with log cosh, whatever the default method learned.
    is_resumed = isinstance(init, ICAResult) and (init.method == "auto") == (method == "auto")
    parameters = (is_resumed and model.resume(init)) or model.start(1, n_sources, X.shape[-1], 0)
    values = tuple(itertools.starmap(check_positive, options.items()))
    plan = Plan(method, model, tol, max_iter, values, is_resumed)
    functions = contrast.functions if isinstance(contrast, Contrast) else []
    chosen = resolve_kernels(
        kernels, X, n_sources if method in RULES else 1, functions, method == contrast == "auto"
    )

    fit = ICAFit(
        chosen, plan, n_sources, 0 if rule else n_sources, keep_order=init is not None, history=history
    )
    rejects = bool(reject) if reject != "auto" else method == contrast == "auto" and tol > 0
    job = Job(Start(rows, parameters).for_each(X, batch), weight, counts)
    with explaining_overflow(X, weight):
        fields = separate(Screening(fit, centres, rejects), X, batch, n_sources, job, backend)
    with working_on(X):
        if fields["rejected"].shape[-1] < X.shape[-1]:
            fields["rejected"] = xp.zeros((*batch, X.shape[-1]), dtype=xp.bool, device=X.device)
        if ((status := to_numpy(fields["status"])) == Status.RANK_DEFICIENT).any() or rule:
            fields = _trimmed(fields)
    fields = {name: move_like(array, given) for name, array in fields.items()}
    result = ICAResult(**fields, method=method, kernels=chosen.name)
    warn_about(result, status, n_sources, tol, max_iter)
    return result


def _counting_rule(n_components: Components) -> float | str | None:
    """A share or "auto", if the data is to choose the number."""
    if isinstance(n_components, str):
        check_choice("n_components", n_components, ("auto",))
        return n_components
    return float(n_components) if isinstance(n_components, numbers.Real) and 0 < n_components < 1 else None


def _checked_weight(sample_weight: Array, shape: tuple[int, ...], n_components: Components) -> Array:
    weight = as_weights(sample_weight, shape)
    with working_on(weight):
        fewest = int(namespace(weight).min(namespace(weight).count_nonzero(weight, axis=-1)))
    if fewest <= (n_components if isinstance(n_components, int) else shape[-2]):
        raise ValueError(
            f"sample_weight leaves only {fewest} samples, and separation needs more than sources."
        )
    return weight


def _trimmed(fields: Fields) -> Fields:
    """Without the sources that no problem has."""
    count = min(fields["scale"].shape[-1], int(to_numpy(fields["rank"]).max()))
    if count == 0:
        raise ValueError("X holds no signal: every channel is constant, or too faint for its dtype.")
    rows = {name: fields[name][..., :count, :] for name in ("sources", "demixing", "_minimiser", "_density")}
    columns = {name: fields[name][..., :count] for name in ("mixing", "scale", "subgaussian", "identifiable")}
    return fields | rows | columns


def source_model(contrast: str | Contrast, method: str) -> SourceModel:
    if isinstance(contrast, Contrast):
        return Fixed(checked_contrast(contrast))
    if not isinstance(contrast, str):
        raise TypeError(f"contrast must be a name or an xica.Contrast(value, weight), not {contrast!r}.")
    check_choice("contrast", contrast, MODELS)
    return _BASELINES_AUTO.get(method, MODELS["auto"]) if contrast == "auto" else MODELS[contrast]


def centring(center: bool | str, has_phase: bool) -> bool | None:
    """As `whiten` takes it."""
    return bool(center) if center != "auto" else None if has_phase else True


def default_tol(bits: int, contrast: str | Contrast, method: str) -> float:
    # Near its corner the Laplace gradient magnifies the rounding of W a thousand times. Densities are
    # learned until J falls by less than chance would let it, so further steps only add digits.
    is_loose = contrast == "laplace" or method == contrast == "auto"
    single, double = (1e-3, 1e-4) if is_loose else (1e-4, 1e-6)
    return single if bits == 32 else double
