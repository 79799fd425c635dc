import itertools
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal

import xica
from tests.support.tables import on_host, read_columns
from xica._core.backends import to_numpy
from xica.mixtures.regression.starts import projection_shares

NOISES = ["full", "diagonal", "isotropic"]
fit = xica.regression_mixture


def sample(n=300, p=2, q=2, shares=(0.6, 0.4), noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    X, labels = rng.normal(size=(n, p)), rng.choice(len(shares), n, p=shares)
    coef = rng.normal(size=(len(shares), q, p)) * 2
    Y = (coef[labels] @ X[..., None])[..., 0] + labels[:, None] + noise * rng.normal(size=(n, q))
    return X, Y, labels, coef


def textbook_step(X, Y, shares, noise):
    """An M step and an E step, as they are printed."""
    design, densities = np.column_stack([np.ones(len(X)), X]), []
    for share in shares.T:
        root = np.sqrt(share)[:, None]
        errors = Y - design @ np.linalg.lstsq(root * design, root * Y)[0]
        full = (root * errors).T @ (root * errors) / share.sum()
        covariance = {"full": full, "diagonal": np.diag(full), "isotropic": np.diag(full).mean()}[noise]
        densities.append(share.mean() * multivariate_normal(np.zeros(Y.shape[1]), covariance).pdf(errors))
    densities = np.stack(densities, axis=1)
    return densities / densities.sum(axis=1, keepdims=True), np.log(densities.sum(axis=1)).sum()


def assert_fit(result, weights, lines, deviations, log_likelihood, error):
    assert_allclose(result.weights, weights, atol=error)
    assert_allclose(np.column_stack([result.intercept, result.coef[:, 0]]), lines, atol=error)
    assert_allclose(np.sqrt(result.covariance.ravel()), deviations, atol=error)
    assert_allclose(result.log_likelihood, log_likelihood, atol=error)


@pytest.mark.parametrize("n_init", [10, 500])
def test_co2_agrees_with_mixtools(data_dir, n_init):
    result = fit(*read_columns(data_dir, "co2", "GNP", "CO2").T, 2, n_init=n_init)
    lines = [(8.678987, -0.023344), (1.415150, 0.676596)]
    assert_fit(result, [0.754921, 0.245079], lines, [2.049315, 0.809389], -66.93977, 1e-4)


def test_tone_agrees_with_mixtools(data_dir):
    x, y = read_columns(data_dir, "tone", "stretchratio", "tuned").T
    start = {"weights": [0.5, 0.5], "intercept": [1.9, 0], "coef": [0, 1], "covariance": [0.01, 0.01]}
    lines = [(1.916380, 0.042549), (-0.019275, 0.992295)]
    assert_fit(fit(x, y, 2, init=start), [0.697720, 0.302280], lines, [0.046192, 0.132834], 141.198402, 2e-6)
    assert fit(x, y, 2, init=start | {"covariance": [0.05, 1e-4]}).log_likelihood == pytest.approx(
        145.417, abs=1e-3
    )


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("steps", [0, 4])
def test_fixed_steps_are_the_textbooks(convert, noise, steps):
    X, Y, *_ = sample(q=3)
    shares = start = np.random.default_rng(0).dirichlet([1, 1], len(X))
    for _ in range(steps + 1):
        shares, log_likelihood = textbook_step(X, Y, shares, noise)
    x, y = convert(X), convert(Y)
    result = fit(x, y, 2, noise=noise, init=convert(start), tol=0, max_iter=steps)
    assert_allclose(to_numpy(result.posterior(x, y)), shares, atol=1e-8)
    assert_allclose(to_numpy(result.log_density(x, y)).sum(), log_likelihood)
    result = on_host(result, x)
    assert_allclose(result.responsibilities, shares, atol=1e-8)
    assert_allclose(result.log_likelihood, log_likelihood)
    assert (result.n_iter, result.converged) == (steps, False)
    assert result.n_parameters == 1 + 2 * (9 + {"full": 6, "diagonal": 3, "isotropic": 1}[noise])


@pytest.mark.parametrize("init", [None, "projection"])
def test_each_problem_of_a_batch_is_solved_as_if_alone(convert, init):
    X, Y, _, coef = map(np.stack, zip(*(sample(seed=seed) for seed in range(3)), strict=True))
    result = fit(convert(X), convert(Y), 2, init=init, n_init=4)
    each, mean = to_numpy(result.predict_components(convert(X))), to_numpy(result.predict(convert(X)))
    result = on_host(result, convert(X))
    for i in range(3):
        assert_allclose(result.coef[i], fit(X[i], Y[i], 2, init=init, n_init=4).coef, atol=1e-6)
        order = np.argsort(-result.weights[i])
        assert_allclose(result.coef[i, order], coef[i], atol=0.12)
        assert_allclose(each[i, :, 1], X[i] @ result.coef[i, 1].T + result.intercept[i, 1])
        assert_allclose(mean[i], result.weights[i] @ each[i])


def test_tiles_and_threads_change_nothing(monkeypatch):
    X, Y, *_ = sample(n=9000)
    results = []
    for threads in "13":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        results.append(fit(X, Y, 2))
    assert_array_equal(results[0].coef, results[1].coef)
    assert_allclose(results[0].log_likelihood, textbook_step(X, Y, results[0].responsibilities, "full")[1])


def test_given_starts_keep_their_order():
    X, Y, labels, coef = sample()
    result = fit(X, Y, 2, init=1 - labels)
    assert_allclose(result.coef, coef[::-1], atol=0.1)
    again = fit(X, Y, 2, init=result)
    assert_allclose(again.coef, result.coef, atol=1e-6)
    assert again.n_iter <= 3


def test_bic_finds_the_number_of_components():
    X, Y, *_ = sample(600, shares=(0.5, 0.3, 0.2))
    assert np.argmin([fit(X, Y, k).bic for k in (1, 2, 3, 4)]) == 2


def test_projection_maximises_the_slides_sum(monkeypatch):
    monkeypatch.setattr("xica._core.sizes.HOST_RUN_TILE_ENTRIES", 1)
    X, Y, *_ = sample(150, p=3, q=3)
    X[100:] = X[:50]
    pairs = [(i, j) for i, j in itertools.combinations(range(150), 2) if j != i + 100]
    scatter = sum(np.outer(Y[i] - Y[j], Y[i] - Y[j]) / np.linalg.norm(X[i] - X[j]) for i, j in pairs)
    direction = np.linalg.eigh(scatter).eigenvectors[:, -1]
    expected = (Y @ direction * np.sign(max(direction, key=abs))).argsort().argsort() // 50
    with np.errstate(all="raise"):
        assert_array_equal(projection_shares(X[None], Y[None], 3)[0].argmax(axis=0), expected)


def test_projection_never_holds_all_pairs():
    X, Y, *_ = sample(6000)
    tracemalloc.start()
    fit(X, Y, 2, init="projection", tol=0, max_iter=0)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 6000**2 * 8 / 20


@pytest.mark.parametrize(
    ("change_x", "x_scale", "y_scale", "dtype"),
    [
        (lambda X: X, 1e-13, 1e-13, "float32"),
        (lambda X: X, 1e20, 1e20, "float32"),
        (lambda X: X, [1, 1e8], [1e8, 1], "float64"),
        (lambda X: X + 1e6, 1, 1e-100, "float64"),
        (lambda X: np.column_stack([X, np.full(len(X), 0.1), X.sum(axis=1)]), 1, 1, "float64"),
    ],
)
def test_units_and_spare_columns_do_not_matter(change_x, x_scale, y_scale, dtype):
    X, Y, *_ = sample()
    expected = fit(X, Y, 2)
    x, y = (change_x(X) * x_scale).astype(dtype), (Y * y_scale).astype(dtype)
    result = fit(x, y, 2)
    assert (result.coef.dtype, result.rank, result.n_parameters) == (dtype, 2, expected.n_parameters)
    assert_allclose(result.predict_components(x) / y_scale, expected.predict_components(X), atol=1e-4)
    assert_allclose(result.covariance / np.outer(y_scale, y_scale), expected.covariance, rtol=1e-3)
    assert_allclose(result.posterior(x, y), expected.responsibilities, atol=1e-4)


@pytest.mark.parametrize("q", [1, 2])
@pytest.mark.parametrize("noise", [0, 1e-6])
def test_lines_with_hardly_any_noise(noise, q):
    X, Y, _, coef = sample(q=q, noise=noise)
    result = fit(X, Y, 2)
    assert_allclose(result.coef, coef, atol=1e-6)
    assert_allclose(np.sqrt(result.covariance[:, 0, 0]), noise, rtol=0.2, atol=1e-7)


def test_collapsed_restarts_are_passed_over():
    X, Y, *_ = sample(24, p=1, q=1, noise=1)
    result = fit(X.round(), Y.round(), 2, n_init=200)
    assert np.isinf(result.restarts).any()
    assert result.converged
    assert result.log_likelihood == pytest.approx(result.restarts.max())


def test_collapse_is_reported_for_its_problem_alone(convert):
    X, Y, labels, _ = sample(q=1)
    starts = np.stack([np.arange(300) < 3, labels])  # Three samples lie on a plane.
    with pytest.warns(xica.ConvergenceWarning, match=r"1 of 2 problems \(first: 0\).*collapsed"):
        result = fit(convert(X), convert(np.stack([Y, Y])), 2, init=starts)
    result = on_host(result, convert(X))
    assert result.status.tolist() == [xica.Status.DIVERGED, xica.Status.CONVERGED]
    assert (result.covariance > 0).all()
    assert np.isfinite(result.log_likelihood).all()
    assert_allclose(result.coef[1], fit(X, Y, 2, init=labels).coef)


def test_a_plateau_is_not_convergence():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    y = rng.choice([-1, 1], 2000) * (1 + 0.3 * rng.normal(size=2000))
    start = 0.5 + 1e-4 * np.sign(y)[:, None] * [1, -1]
    early, later = (fit(x, y, 2, init=start, tol=0, max_iter=n).log_likelihood for n in (5, 6))
    assert abs(later - early) < 1e-7  # The usual stop rule would end here.
    with pytest.warns(xica.ConvergenceWarning, match="not converged"):
        assert not fit(x, y, 2, init=start, max_iter=6).converged
    assert fit(x, y, 2, init=start).log_likelihood > later + 500


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, Y: fit(X, Y[1:], 2), "X has 300 rows and Y has 299"),
        (lambda X, Y: fit(X, np.where(Y[4, 1] == Y, np.nan, Y), 2), "Y holds NaN at row 4, column 1"),
        (lambda X, Y: fit(X[:9], Y[:9], 2), "only 9 samples, and each of the 2 components needs 5"),
        (lambda X, Y: fit(X.T, Y.T, 2), "only 2 samples.*transposed"),
        (lambda X, Y: fit(X, Y * [1, 0] + 0.1, 2), "Column 1 of Y is constant"),
        (lambda X, Y: fit(X, Y[:, [0, 1, 0]], 2), "3 columns of Y have rank 2"),
        (lambda X, Y: fit(X, Y, 0), "n_components must be"),
        (lambda X, Y: fit(X, Y, 2, noise="tied"), "Unknown noise"),
        (lambda X, Y: fit(X, Y, 2, init="kmeans"), "Unknown init"),
        (lambda X, Y: fit(X, Y, 2, init=[0, 1]), "2 labels, but there are 300"),
        (lambda X, Y: fit(X, Y, 2, init=np.arange(300) % 3), "from 0 to 1"),
        (lambda X, Y: fit(X, Y, 2, init=np.zeros(300)), "no sample to component 1"),
        (lambda X, Y: fit(X, Y, 2, init=Y), "must not be negative"),
        (lambda X, Y: fit(X, Y, 3, init=abs(Y)), r"has shape \(300, 2\), but this problem needs \(300, 3\)"),
        (lambda X, Y: fit(X, Y, 2, init={"weights": [1, 1]}), "lacks intercept, coef, covariance"),
        (lambda X, Y: fit(X, Y, 2, init=vars(fit(X, Y, 2)) | {"covariance": np.ones((2, 2, 2))}), "definite"),
        (lambda X, Y: fit(X, Y, 2, init=fit(X, Y, 1)), "weights in init has shape"),
        (lambda X, Y: fit(np.zeros(400_000), np.zeros(400_000), 2, init="projection"), "at most 300,000"),
        (lambda X, Y: fit(X, Y, 2).predict(X[0]), "X has 1 columns, but the fit had 2"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(*sample()[:2])


def test_single_precision_outputs_that_nearly_coincide():
    X, Y, *_ = sample()
    X, Y = X.astype("float32"), (Y @ [[1, 1], [0, 1e-4]]).astype("float32")
    result = fit(X, Y, 2)
    assert result.covariance.dtype == "float32"
    assert_allclose(result.log_density(X, Y).sum(), result.log_likelihood, rtol=1e-3)


@pytest.mark.parametrize(("n_components", "best"), [(2, 145.417), (3, 238.8)])
def test_search_finds_the_narrow_line_of_tone(data_dir, n_components, best):
    x, y = read_columns(data_dir, "tone", "stretchratio", "tuned").T
    assert sum(fit(x, y, n_components, seed=seed).log_likelihood > best - 0.05 for seed in range(10)) >= 9


@pytest.mark.parametrize("seed", range(4))
def test_search_finds_a_narrow_line_inside_a_wide_one(seed):
    rng = np.random.default_rng(seed)
    X, labels = rng.normal(size=(200, 2)), rng.integers(3, size=200)
    y = X.sum(axis=1) * np.array([1, 1, -1])[labels] + np.array([0.01, 0.5, 0.3])[labels] * rng.normal(
        size=200
    )
    assert fit(X, y, 3).log_likelihood > fit(X, y, 3, init=labels).log_likelihood - 1e-3


@pytest.mark.parametrize(("n", "q", "noise"), [(500, 1, "full"), (5000, 1, "full"), (2000, 2, "diagonal")])
def test_a_spare_component_takes_few_steps_at_any_size(convert, n, q, noise):
    X, Y, *_ = sample(n, p=1, q=q, noise=1)
    result = on_host(fit(convert(X), convert(Y), 3, noise=noise, n_init=1, max_iter=200), convert(X))
    shares, log_likelihood = textbook_step(X, Y, result.responsibilities, noise)
    assert result.converged
    assert_allclose(shares, result.responsibilities, atol=1e-6)
    assert_allclose(result.log_likelihood, log_likelihood)
