import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.linalg import block_diag
from scipy.special import logsumexp, softmax
from sklearn.metrics import adjusted_rand_score

import xica
from tests.support.tables import on_host
from xica._core.backends import to_numpy
from xica.mixtures.radial.coordinates import standardise
from xica.mixtures.radial.growth import divisive_start


def blobs(n=120, d=2, k=3, seed=0):
    rng, labels = np.random.default_rng(seed), np.arange(n) % k
    return rng.normal(size=(k, d))[labels] * 8 + rng.normal(size=(n, d)), labels


def exponents(X, centers, beta):
    return -beta * ((X[:, None] - centers[..., None, :, :]) ** 2).sum(axis=-1)


def log_density(X, centers, beta):
    return logsumexp(exponents(X, centers, beta), -1, 1 / centers.shape[-2]) + X.shape[1] / 2 * np.log(
        beta / np.pi
    )


@pytest.mark.parametrize("seed", range(6))
def test_no_restart_of_plain_em_does_better(seed):
    rng = np.random.default_rng(seed)
    X, beta = rng.standard_t(4, size=(60, 1 + seed % 2)), (1, 2, 5)[seed % 3]
    centers = X[rng.integers(60, size=(30, 5))]
    for _ in range(100):
        shares = softmax(exponents(X, centers, beta), axis=-1)
        centers = shares.mT @ X / shares.sum(axis=1)[..., None]
    assert xica.rbbm(X, 5, beta).mean_log_likelihood > log_density(X, centers, beta).mean(axis=1).max() - 1e-9


def test_effective_parameters_agree_with_numerical_derivatives():
    X, _ = blobs()
    result = xica.rbbm(X, 7, 0.2)
    assert 1 < result.n_clusters < 7
    steps = 1e-3 * np.eye(14).reshape(14, 7, 2)

    def score(centers):
        return (log_density(X, centers + steps, 0.2) - log_density(X, centers - steps, 0.2)) / 2e-3

    H = [(score(result.centers - step) - score(result.centers + step)).mean(axis=1) / 2e-3 for step in steps]
    D = score(result.centers) @ score(result.centers).T / len(X)
    assert_allclose(result.effective_parameters, np.trace(np.linalg.solve(H, D)), rtol=1e-4)


@pytest.mark.parametrize("gap", [2, 60])  # Two of the clusters overlap, or all are apart.
def test_effective_parameters_of_many_coordinates(convert, gap):
    X, labels = blobs(d=30)
    X[labels == 1] += X[labels == 0].mean(axis=0) - X[labels == 1].mean(axis=0) + gap * np.eye(30)[0]
    result = on_host(xica.rbbm(convert(X), 3, 0.4), convert(X))
    shares = softmax(exponents(X, result.centers, 0.4), axis=1)
    offsets = 0.8 * (X[:, None] - result.centers)
    scores = (shares[..., None] * offsets).reshape(len(X), -1)
    own = [
        (0.8 * r.sum() * np.eye(30) - r * e.T @ e)
        for r, e in zip(shares.T, offsets.swapaxes(0, 1), strict=True)
    ]
    D = scores.T @ scores
    assert_allclose(
        result.effective_parameters, np.trace(np.linalg.solve(D + block_diag(*own), D)), rtol=1e-6
    )


def test_clusters_that_are_apart_have_nic_beyond_the_limit_on_coordinates():
    X, labels = blobs(d=420, k=10)
    expected = sum(X[labels == k].var(axis=0).sum() for k in range(10))
    assert_allclose(xica.rbbm(X, 10, 0.5).effective_parameters, expected)


@pytest.mark.parametrize("seed", range(4))
def test_an_outlier_gets_a_centre_although_none_is_spare(seed):
    X = np.random.default_rng(seed).normal(size=(300, 6)) * [3, 1, 1, 1, 1, 1]
    X[0, -1] = 20
    assert_allclose(xica.rbbm(X, 5, 2).centers[:, -1].max(), 20)


def test_a_heavy_tail_takes_a_centre_from_the_bulk():
    X = np.random.default_rng(19).standard_t(2, size=(60, 2))
    centers = X[np.random.default_rng(0).integers(60, size=(300, 4))]
    for _ in range(20):
        shares = softmax(exponents(X, centers, 1.0), axis=-1) + 1e-300
        centers = shares.mT @ X / shares.sum(axis=1)[..., None]
    assert xica.rbbm(X, 4, 1.0).mean_log_likelihood > log_density(X, centers, 1.0).mean(axis=1).max() - 1e-9


@pytest.mark.parametrize("n_centers", [1, 2, 7, 100])
def test_growth_hands_out_every_centre(n_centers):
    X = np.random.default_rng(n_centers).standard_t(2, size=(20, 40, 2)).round()
    with np.errstate(all="ignore"):
        data = standardise(X, np.ones((20, 40))).data
        counts = divisive_start(data, np.arange(20), np.geomspace(0.5, 1e4, 20), n_centers).counts
    assert (counts.sum(axis=1) == n_centers).all()
    assert (counts == abs(counts.round())).all()


@pytest.mark.parametrize("d", [2, 40])  # Newton steps, and extrapolated EM.
def test_batch_finds_each_problems_clusters(convert, d):
    X, labels = map(np.stack, zip(*(blobs(d=d, k=k, seed=k) for k in (2, 3)), strict=True))
    result = xica.rbbm(convert(X), 6, convert(np.array([0.08, 0.1])))
    found, density = to_numpy(result.predict(convert(X))), to_numpy(result.log_density(convert(X)))
    result = on_host(result, convert(X))
    assert result.n_clusters.tolist() == [2, 3]
    for i, beta in enumerate([0.08, 0.1]):
        assert adjusted_rand_score(labels[i], found[i]) == 1
        assert_allclose(result.centers[i], xica.rbbm(X[i], 6, beta).centers, atol=1e-5)
        assert_allclose(density[i], log_density(X[i], result.centers[i], beta))
        assert_allclose(result.mean_log_likelihood[i], density[i].mean())
        assert_allclose(
            result.mass[i], softmax(exponents(X[i], result.centers[i], beta), axis=1).mean(axis=0)
        )


def test_many_samples_with_a_rare_far_cluster(convert):
    X, labels = blobs(9000)
    X[:3], labels[:3] = 300, 3
    assert adjusted_rand_score(labels, to_numpy(xica.rbbm(convert(X), 4, 0.5).predict(convert(X)))) > 0.95
    assert_allclose(xica.rbbm(X, 4, 0.5).centers[-1], 300)


def test_weights_count_samples():
    X, _ = blobs()
    weights = np.arange(120) % 4
    X[weights == 0] = 1e30
    weighted, repeated = xica.rbbm(X, 5, 0.7, sample_weight=weights), xica.rbbm(X.repeat(weights, 0), 5, 0.7)
    assert_allclose(weighted.centers, repeated.centers, atol=1e-6)
    assert_allclose(weighted.nic, repeated.nic)


@pytest.mark.parametrize(
    ("scale", "offset", "dtype"),
    [(1e-13, 0, "float32"), (1e20, 0, "float32"), (1e100, 0, float), (1, 1e6, float)],
)
def test_units_do_not_matter(scale, offset, dtype):
    X, _ = blobs()
    expected, moved = xica.rbbm(X, 5, 0.7), (X * scale + offset).astype(dtype)
    result = xica.rbbm(moved, 5, 0.7 / scale**2)
    assert result.centers.dtype == dtype
    assert_allclose((result.centers - offset) / scale, expected.centers, atol=1e-4)
    assert_allclose(result.posterior(moved), expected.posterior(X), atol=1e-4)
    assert_allclose(result.effective_parameters, expected.effective_parameters, rtol=1e-4)


def test_constant_columns_and_fewer_samples_than_centres():
    result = xica.rbbm([[0, 7], [0, 7], [10, 7]], 9, 1e6)
    assert_allclose(result.centers, [[0, 7]] * 6 + [[10, 7]] * 3, atol=1e-9)
    result = xica.rbbm(np.full((5, 2), 0.1), 3, np.pi)
    assert_array_equal(result.centers, 0.1)
    assert_allclose([result.mean_log_likelihood, result.effective_parameters], 0, atol=1e-12)


def test_too_few_steps_are_reported():
    with pytest.warns(xica.ConvergenceWarning, match="not converged"):
        assert xica.rbbm(blobs()[0], 3, 0.02, max_iter=2).status == xica.Status.MAX_ITER


def test_tree_of_nested_pairs():
    path = xica.rbbm_path([-11, -9, 8, 12], 8, [0.3, 10])
    assert_allclose(path.splits, [1 / 205, 1 / 8, 1 / 2, *[np.inf] * 4], rtol=1e-3)
    assert hierarchy.is_valid_linkage(path.linkage, throw=True)
    assert hierarchy.is_monotonic(path.linkage)
    assert hierarchy.cut_tree(path.linkage, 3).ravel().tolist() == [0, 0, 0, 0, 1, 1, 2, 2]


def test_path_of_a_batch(convert):
    X, betas = np.stack([blobs(30, 1, 2, seed)[0] for seed in (3, 4)]), [0.003, 0.1, 0.5, 30]
    path = xica.rbbm_path(convert(X), 2, convert(np.array(betas)), split_tol=1)
    expected = xica.rbbm(X[:, None], 2, betas)
    assert_allclose(on_host(path, convert(X)).centers, expected.centers, atol=1e-6)
    assert_allclose(on_host(path.at(-1), convert(X)).centers, expected.centers[:, -1], atol=1e-6)
    assert_allclose(to_numpy(path.best().beta), np.take(betas, expected.nic.argmin(axis=1)))


@pytest.mark.parametrize("n_centers", [3, 60])
def test_nic_chooses_the_true_width(n_centers):
    X, labels = blobs(60, seed=3)
    best = xica.rbbm_path(X, n_centers, split_tol=10).best()
    assert 0.25 < best.beta < 1
    assert adjusted_rand_score(labels, best.predict(X)) > 0.9


def test_best_at_an_end_of_the_path_is_reported():
    with pytest.warns(xica.ConvergenceWarning, match="end of the path"):
        assert xica.rbbm_path(blobs()[0], 1, [1, 2, 3]).best().beta == 1


@pytest.mark.parametrize("n_samples", [10, 100])  # Fewer than the population, and more.
def test_bias_of_one_centre_is_exact(convert, n_samples):
    X = np.stack([blobs(30, seed=seed)[0] for seed in (0, 1)])
    result = on_host(xica.rbbm_bias(convert(X), 1, [0.1, 2], n_samples, n_trials=500), convert(X))
    expected = 2 * np.outer(X.var(axis=1).sum(axis=1), [0.1, 2]) / n_samples
    assert (abs(result.bias - expected) < 3 * result.standard_error).all()
    assert (result.standard_error < expected / 10).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X: xica.rbbm(np.where(X[5, 1] == X, np.nan, X), 2, 1), "NaN at row 5, column 1"),
        (lambda X: xica.rbbm(X, 0, 1), "n_centers must be"),
        (lambda X: xica.rbbm(X, 2, 0), "beta must be finite and above 0"),
        (lambda X: xica.rbbm(X * 1e10, 2, 1), "units of 1 / X"),
        (lambda X: xica.rbbm([X, X], 2, [1, 2, 3]), "do not match"),
        (lambda X: xica.rbbm(np.zeros((2, 5000)), 2, 1), "5000 columns"),
        (lambda X: xica.rbbm(X, 2, 1, sample_weight=[1, 2]), "X has 120 samples"),
        (lambda X: xica.rbbm(X, 2, 1, sample_weight=-abs(X[:, 0])), "at least 0"),
        (lambda X: xica.rbbm(X, 2, 1, sample_weight=np.zeros(120)), "Every sample_weight is zero"),
        (lambda X: xica.rbbm_path(X, 2, [2, 1]), "must ascend"),
        (lambda X: xica.rbbm_path(X * 0, 2), "All samples of X are the same"),
        (lambda X: xica.rbbm_path(X, 1, [1], sample_weight=np.ones(120) / 120).best(), "Pass n_samples"),
        (lambda X: xica.rbbm_path([-1, 1], 2, [3]).best(), "too few samples"),
        (lambda X: xica.rbbm_bias(X, 2, [1], 10, n_trials=1), "n_trials must be"),
        (lambda X: xica.rbbm(X, 2, 1).predict(X[:, 0]), "X has 1 columns, but the fit had 2"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(blobs()[0])
