import numpy as np
import pytest

import xica
from tests.support import oracle
from tests.support.checks import assert_same_rows, minimiser, mixture, worst_correlation
from xica.separation.models.contrast import LAPLACE, LOGCOSH

STUDENT = xica.Contrast(value=lambda xp, r: 2 * xp.log1p(r**2), weight=lambda xp, r: 4 / (1 + r**2))
POWER = xica.Contrast(
    value=lambda xp, r: (r**2 + 0.1) ** 0.6, weight=lambda xp, r: 1.2 * (r**2 + 0.1) ** -0.4
)


@pytest.mark.parametrize("contrast", [LOGCOSH, LAPLACE])
def test_weight_is_the_slope_over_r(contrast):
    r = np.geomspace(1e-4, 50, 60)
    slope = (contrast.value(np, r * 1.001) - contrast.value(np, r * 0.999)) / (0.002 * r)
    np.testing.assert_allclose(contrast.weight(np, r), slope / r, rtol=1e-4)


def test_curvature_is_derived_when_missing():
    r = np.linspace(0.01, 5, 50)
    derived = xica.Contrast(LOGCOSH.value, LOGCOSH.weight).evaluate(np, r)[2]
    np.testing.assert_allclose(derived, 1 / np.cosh(r) ** 2, atol=1e-4)


@pytest.mark.parametrize("contrast", [STUDENT, POWER])
def test_own_contrast_runs_on_every_path(run, contrast):
    x = mixture(dtype="complex128").signals
    result = run(x, method="auxica1", contrast=contrast, init=np.eye(3), max_iter=1, tol=0)
    W = oracle.auxica1(np.eye(3, dtype=complex), x, lambda r: contrast.weight(np, r))
    assert_same_rows(minimiser(result), W, 1e-9)
    expected = contrast.value(np, abs(W @ x)).mean(axis=1).sum() - np.linalg.slogdet(W)[1]
    assert result.objective == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("contrast", ["laplace", STUDENT])
def test_fastica_takes_other_contrasts(run, contrast, dtype):
    trials = mixture(n_samples=3000, dtype=dtype, n_trials=5)
    result = run(trials.signals, method="fastica", contrast=contrast, max_iter=40, tol=0)
    assert worst_correlation(result.sources, trials.sources).min() > 0.99


def test_changed_constant_is_not_served_a_stale_kernel():
    knee = 1.0
    contrast = xica.Contrast(lambda xp, r: xp.sqrt(r**2 + knee), lambda xp, r: 1 / xp.sqrt(r**2 + knee))
    X = mixture().signals
    first = xica.auxica(X, contrast=contrast, kernels="fused")
    knee = 0.1
    fused, reference = (
        xica.auxica(X, contrast=contrast, kernels=kernels) for kernels in ("fused", "reference")
    )
    assert fused.objective == pytest.approx(reference.objective)
    assert fused.objective < first.objective - 0.1


def test_untraceable_contrast_runs_unfused():
    contrast = xica.Contrast(LOGCOSH.value, lambda xp, r: np.tanh(r) / r)
    X = mixture(n_trials=50).signals
    assert xica.auxica(X, contrast=contrast).kernels == "reference"
    with pytest.raises(ValueError, match="cannot be traced"):
        xica.auxica(X, contrast=contrast, kernels="fused")


@pytest.mark.parametrize(
    ("value", "weight", "message"),
    [
        (lambda xp, r: r**4 / 4, lambda xp, r: r**2, "not rise"),
        (LOGCOSH.value, lambda xp, r: 1 / r, r"must be G'\(r\) / r"),
    ],
)
def test_contrast_without_a_bound_is_refused(value, weight, message):
    with pytest.raises(ValueError, match=message):
        xica.auxica(mixture().signals, contrast=xica.Contrast(value, weight))
