"""Standard errors, the summary, and the choice of the number of components."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from numpy.testing import assert_allclose
from scipy.special import logsumexp

import xica
from tests.mixtures.test_regression import NOISES, fit, sample
from tests.support.tables import on_host


def test_tone_agrees_with_flexmix(data_dir):
    tone = pd.read_csv(data_dir / "tables/tone.csv")
    start = {"weights": [0.5, 0.5], "intercept": [1.9, 0], "coef": [0, 1], "covariance": [0.01, 0.01]}
    errors = fit(tone["stretchratio"], tone["tuned"], 2, init=start).summary()["std_error"].unstack()
    expected = [[0.02268, 0.01023], [0.1022, 0.04411]]
    assert_allclose(errors[["(intercept)", "stretchratio"]], expected, rtol=0.005)


@pytest.mark.parametrize("noise", NOISES)
def test_errors_are_those_of_a_numerical_hessian(convert, noise):
    X, Y, *_ = sample(150, p=1, noise=1)
    X, Y = 3 * X + 5, Y @ [[1, 0.5], [0, 2]] - 7
    places = {"full": [[0, 1], [1, 2]], "diagonal": [[0, -1], [-1, 1]], "isotropic": [[0, -1], [-1, 0]]}[
        noise
    ]
    used = [np.ravel(places).tolist().index(number) for number in range(np.max(places) + 1)]

    def flat(own):
        parts = own.weights[:1], own.intercept, own.coef, own.covariance.reshape(2, 4)[:, used]
        return np.concat([part.ravel() for part in parts])

    def log_likelihood(v):
        intercept, coef, spread = v[1:5].reshape(2, 2), v[5:9].reshape(2, 2), v[9:].reshape(2, -1)
        each = [
            scipy.stats.multivariate_normal(a, np.append(s, 0)[places]).logpdf(Y - X * b) + np.log(w)
            for w, a, b, s in zip([v[0], 1 - v[0]], intercept, coef, spread, strict=True)
        ]
        return logsumexp(each, axis=0).sum()

    result = fit(convert(X), convert(Y), 2, noise=noise, tol=1e-9)
    at = flat(on_host(result, convert(X)))
    steps = 1e-4 * np.eye(len(at))
    ahead, behind = (
        np.array([[log_likelihood(at + sign * (a + b)) for a in steps] for b in steps]) for sign in (1, -1)
    )
    across = np.array([[log_likelihood(at + a - b) for a in steps] for b in steps])
    hessian = (ahead + behind - across - across.T) / 4e-8
    errors = on_host(result.standard_errors, convert(X))
    assert_allclose(flat(errors), np.sqrt(np.diag(np.linalg.inv(-hessian))), rtol=1e-3)


def test_intervals_cover_95_per_cent():
    rng, shape = np.random.default_rng(0), (1000, 100, 1)
    x, e = rng.normal(size=(2, *shape))
    y = np.where(rng.random(shape) < 0.7, 1 + 2 * x + 0.5 * e, -x + e)
    truth = {"weights": [0.7, 0.3], "intercept": [1, 0], "coef": [2, -1], "covariance": [0.25, 1]}
    summary = fit(x, y, 2, init=truth).summary()
    values = np.tile([0.7, 1, 2, 0.5, 0.3, 0, -1, 1], 1000)
    covers = (summary.ci_low < values) & (values < summary.ci_high)
    assert covers.groupby(["component", "term"]).mean().between(0.92, 0.98).all()


def test_one_component_has_the_errors_of_least_squares():
    x, y = np.random.default_rng(0).normal(3, 1, size=(2, 40))
    line, summary = scipy.stats.linregress(x, y), fit(x, y, 1).summary().loc[0]
    expected = np.array([0, line.intercept_stderr, line.stderr]) * np.sqrt(38 / 40)
    assert_allclose(summary.std_error[:3], expected, atol=1e-12)
    assert summary.p_value["x0"] == pytest.approx(line.pvalue)
    assert summary.ci_high["x0"] == pytest.approx(line.slope + scipy.stats.t.ppf(0.975, 38) * line.stderr)
    assert summary.loc["(weight)", "ci_low":].tolist() == [1, 1]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_units_names_and_spare_columns(dtype):
    X, Y, *_ = sample()
    expected = fit(X, Y, 2).standard_errors
    a, b = X.T
    table = pd.DataFrame({"weight": 1e6 * a, "one": 1, "b": b, "twice_b": 2 * b}, dtype=dtype)
    result = fit(table, pd.DataFrame(Y * [1, 1e-5], columns=["u", "v"], dtype=dtype), 2)
    errors = result.summary().std_error.unstack()
    assert result.standard_errors.coef.dtype == dtype
    assert_allclose(errors["v: weight"], 1e-11 * expected.coef[:, 1, 0], rtol=1e-3)
    assert_allclose(errors["u: (intercept)"], expected.intercept[:, 0], rtol=1e-3)
    assert_allclose(errors["(weight)"], expected.weights, rtol=1e-3)
    assert errors[["u: one", "u: b", "u: twice_b"]].isna().all(axis=None)
    assert np.isnan(fit(np.eye(2)[(a > 0) * 1], Y, 1).standard_errors.intercept).all()


def test_a_saddle_has_no_errors():
    X, Y, labels, _ = sample()
    starts = np.stack([np.eye(2)[labels], np.full((300, 2), 0.5)])
    result = fit(X, np.stack([Y, Y]), 2, init=starts)
    with pytest.warns(xica.ConvergenceWarning, match=r"1 of 2 problems \(first: 1\).*strict maximum"):
        errors = result.standard_errors
    assert np.isnan(errors.coef).mean(axis=(1, 2, 3)).tolist() == [0, 1]


def test_tables_are_neither_pickled_nor_trusted_after_a_change():
    X, Y, *_ = sample()
    result, other = fit(X, Y, 2), fit(X, Y, 2)
    with pytest.raises(ValueError, match="pickled result"):
        pickle.loads(pickle.dumps(result)).summary()
    assert result.summary().equals(pickle.loads(pickle.dumps(result)).summary())
    Y[3] += 1
    with pytest.raises(ValueError, match="changed in place"):
        other.summary()


@pytest.mark.slow
def test_bic_chooses_for_each_problem(convert):
    shares = [(1,), (0.5, 0.3, 0.2), (0.6, 0.4)]
    X, Y = map(np.stack, zip(*(sample(shares=own)[:2] for own in shares), strict=True))
    found = fit(convert(X), convert(Y), range(1, 5), n_init=5)
    result, summary = on_host(found, convert(X)), found.summary()
    assert result.n_components.tolist() == [1, 3, 2]
    assert (result.weights.shape, result.candidates) == ((3, 3), (1, 2, 3, 4))
    assert_allclose(result.log_density(X, Y).sum(axis=1), result.log_likelihood)
    assert_allclose(result.bics.min(axis=1), result.bic)
    for i, own in enumerate(shares):
        alone = fit(X[i], Y[i], len(own), n_init=5)
        assert_allclose(summary.loc[i], alone.summary(), rtol=1e-3, atol=1e-6)
        assert_allclose(result.predict(X)[i], alone.predict(X[i]), atol=1e-5)


def test_a_collapsed_candidate_is_passed_over():
    x, y = np.random.default_rng(0).normal(size=(2, 21))
    result = fit(x, y, [7, 1])
    assert (result.n_components, result.bics[1], result.converged) == (1, np.inf, True)


@pytest.mark.parametrize(
    ("n_components", "init", "message"),
    [
        (range(3), None, "at least 1, not 0"),
        ([], None, "from 1 to 100 numbers"),
        (range(1, 10**12), None, "from 1 to 100 numbers"),
        ("2", None, "whole number"),
        ([1, 2], np.arange(300) % 2, "must be one number"),
    ],
)
def test_mistaken_ranges_are_named(n_components, init, message):
    with pytest.raises(ValueError, match=message):
        fit(*sample()[:2], n_components, init=init)
