"""Loadings, and the tests of significance."""

import copy
import itertools
import pickle

import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose
from sklearn.datasets import load_linnerud

import xica
from tests.support.tables import on_host


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape)


@pytest.mark.parametrize(("n", "ridge"), [(200, 0), (200, 0.5), (9, 0.5)])
def test_loadings_are_correlations_with_the_variates(convert, n, ridge):
    X = noise(n, 5) @ noise(5, 5) * [1, 1e6, 1, 1e-6, 1]
    Y = np.column_stack([Y := noise(n, 3) + X[:, :1], Y.sum(axis=1), np.ones(n)])
    result = on_host(xica.cca(convert(X), convert(Y), ridge=ridge), convert(X))
    U, V = result.transform(X, Y)
    assert_allclose(result.x_loadings, np.corrcoef(X.T, U.T)[:5, 5:], atol=1e-9)
    assert_allclose(result.y_loadings, [*np.corrcoef(Y.T[:4], V.T)[:4, 4:], [0, 0, 0]], atol=1e-9)


@pytest.mark.parametrize("n_components", [None, 1])
def test_linnerud_agrees_with_statsmodels(convert, n_components):
    X, Y = map(convert, load_linnerud(return_X_y=True))
    expected = [
        [0.795608, 0.350391, 2.048234, 9, 34.222927, 0.063531],
        [0.200556, 0.954723, 0.175782, 4, 30, 0.949120],
        [0.072570, 0.994734, 0.084709, 1, 16, 0.774753],
    ]
    summary = xica.cca(X, Y, n_components).summary()
    assert list(summary) == ["correlation", "wilks_lambda", "f_value", "df1", "df2", "p_value"]
    assert_allclose(summary, expected[:n_components], atol=1e-6)


def test_two_columns_give_pearsons_test():
    x, y = noise(2, 30)
    assert xica.cca(np.c_[x, 2 * x], y).summary().p_value[0] == pytest.approx(scipy.stats.pearsonr(x, y)[1])


def test_a_high_correlation_of_noise_shows_its_p_value():
    result = xica.cca(*noise(2, 60, 25))
    assert result.correlations[0] > 0.97
    assert (p_value := result.summary().p_value[0]) > 0.05
    assert f"p_values=[{p_value:.4f}" in repr(result)


@pytest.mark.parametrize("shape", [(20, 3, 3), (18, 7, 10), (100, 1, 5)])
def test_wilks_test_holds_its_level(shape):
    n, p, q = shape
    summary = xica.cca(noise(4000, n, p), noise(4000, n, q, seed=1), 1).summary()
    assert 0.04 < (summary.p_value <= 0.05).mean() < 0.06


@pytest.mark.parametrize(("n", "p", "q", "ridge"), [(20, 3, 2, 0), (8, 12, 3, 0.1)])
def test_permutation_test_holds_its_level_on_heavy_tails(n, p, q, ridge):
    result = xica.cca(noise(4000, n, p) ** 3, noise(4000, n, q, seed=1) ** 3, 1, ridge=ridge)
    assert 0.04 < (result.summary("permutation", n_permutations=19).p_value <= 0.05).mean() < 0.06


@pytest.mark.parametrize(
    ("n", "p", "q", "ridge"), [(40, 4, 3, 0), (40, 4, 3, 0.3), (45, 8, 12, 0), (25, 30, 8, 1)]
)
def test_permutation_test_finds_the_true_pairs_and_no_more(n, p, q, ridge):
    shared = 2 * noise(300, n, 2)
    X, Y = (noise(300, n, size) + shared[..., np.arange(size) % 2] for size in (p, q))
    p_values = xica.cca(X, Y, 3, ridge=ridge).summary("permutation", n_permutations=19).p_value
    first, second, third = (p_values <= 0.05).groupby("pair").mean()
    assert first >= second > 0.9
    assert third < 0.06


def test_permutation_test_approaches_the_exact_one(convert):
    x, y = np.array([[0.0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6]])
    exact = np.mean([abs((x - 0.5) @ own) >= (x - 0.5) @ y for own in itertools.permutations(y)])
    summary = xica.cca(convert(x), convert(y)).summary("permutation", n_permutations=9999)
    assert summary.p_value[0] == pytest.approx(exact, abs=0.012)


@pytest.mark.parametrize("test", ["wilks", "permutation"])
def test_each_problem_is_tested_as_if_alone(test):
    X, Y = noise(2, 2, 30, 3), noise(2, 2, 30, 4)
    X[1, 0, :, 2], Y[0, 1, :, 0] = X[1, 0, :, 0], X[0, 1, :, 1]
    with pytest.warns(xica.RankWarning):
        summary = xica.cca(X, Y).summary(test)
    assert_allclose(summary.loc[1, 0][:2], xica.cca(X[1, 0, :, :2], Y[1, 0]).summary(test))
    assert np.isnan(summary.p_value[1, 0, 2])
    assert summary.p_value[0, 1, 0] <= 0.001


def test_tables_are_neither_pickled_nor_trusted_after_a_change():
    X, Y = noise(2, 5000, 3)
    result = xica.cca(X, Y, ridge=0.1)
    stored = pickle.dumps(result)
    assert len(stored) < 3000
    with pytest.raises(ValueError, match="pickled result does not hold them"):
        pickle.loads(stored).summary()
    assert len(copy.deepcopy(result).summary(n_permutations=1)) == 3
    with pytest.raises(ValueError, match="does not hold with a ridge"):
        result.summary("wilks")
    Y[0] = 50
    with pytest.raises(ValueError, match="changed in place"):
        result.summary(n_permutations=1)
