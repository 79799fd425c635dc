"""The mixtures' steps give the same on a GPU whether they are compiled or not, and the same as on the CPU."""

import numpy as np
import pytest

import xica


@pytest.fixture(params=["compiled", "array code"])
def assert_agrees(request, cupy, monkeypatch):
    if request.param == "array code":
        monkeypatch.setattr("xica._core.sizes.MOST_FUSED_PARAMETERS", 0)

    def check(names, function, *arguments, **options):
        expected, found = (function(*arguments, backend=backend, **options) for backend in ("numpy", "cupy"))
        for name in names:
            np.testing.assert_allclose(
                getattr(found, name), getattr(expected, name), 1e-5, 1e-6, err_msg=name
            )
        return found

    return check


@pytest.mark.parametrize(
    ("noise", "options"), [("full", {}), ("diagonal", {}), ("isotropic", {"max_iter": 4, "tol": 0})]
)
def test_regressions_of_a_batch(assert_agrees, noise, options):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2, 150, 2))
    Y = X * rng.choice([-2, 2], (2, 150, 1), p=[0.3, 0.7]) + 0.3 * rng.normal(size=X.shape)
    names = "weights", "coef", "covariance", "log_likelihood", "status"
    assert_agrees(names, xica.regression_mixture, X, Y, 2, noise=noise, n_init=3, **options)


@pytest.mark.filterwarnings("ignore::xica.ConvergenceWarning")
def test_a_collapse_is_noticed(assert_agrees):
    x, y = np.random.default_rng(0).normal(size=(2, 60))
    y[:3] = 50 + x[:3]
    labels = (np.arange(60) < 4).astype(int)
    found = assert_agrees(["status", "weights"], xica.regression_mixture, x, y, 2, init=labels)
    assert found.status == xica.Status.DIVERGED


def test_search_of_a_batch(assert_agrees):
    """Heavy tails call for every kind of move."""
    X = np.random.default_rng(0).standard_t(3, size=(6, 80, 1))
    names = "centers", "n_clusters", "mean_log_likelihood", "effective_parameters"
    assert (assert_agrees(names, xica.rbbm, X, 4, 1.0).n_clusters > 1).all()
