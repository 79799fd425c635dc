"""Input on which other libraries crash, return NaN or are silently wrong."""

import numpy as np
import pytest

import xica
from tests.support.checks import DTYPES, METHODS, is_single, mixture, worst_correlation

DEFECTS = {
    "duplicated": lambda X: np.concatenate([X, -X[:1]]),
    "flat": lambda X: np.concatenate([np.full_like(X[:1], 0.1), X]),
    "zero": lambda X: np.concatenate([X, 0 * X[:1]]),
    "average-referenced": lambda X: (Y := np.concatenate([X, 0 * X[:1]])) - Y.mean(axis=0),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("defect", DEFECTS)
def test_rank_is_found(run, defect, dtype):
    trial = mixture(dtype=dtype)
    X = DEFECTS[defect](trial.signals)
    with pytest.warns(xica.RankWarning, match="rank 3"):
        result = run(X)
    assert (result.rank, result.status, result.converged) == (3, xica.Status.RANK_DEFICIENT, True)
    assert result.sources.shape == (3, 1000)
    assert worst_correlation(result.sources, trial.sources) > 0.99
    np.testing.assert_allclose(
        result.inverse_transform(result.sources), X, atol=1e-4 if is_single(dtype) else 1e-11
    )


@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_singular_problems_harm_no_other(run, method):
    X = mixture(dtype="complex64", n_trials=6).signals
    clean = run(X, method=method, tol=0, max_iter=10)
    X[1], X[2, 2], X[4] = 0, X[2, 0], X[4, 0]
    with pytest.warns(xica.RankWarning, match=r"3 of 6 problems \(first: 1\)"):
        result = run(X, method=method, tol=0, max_iter=10, history=True)
    assert result.rank.tolist() == [3, 0, 2, 3, 1, 3]
    assert np.flatnonzero(result.status == xica.Status.RANK_DEFICIENT).tolist() == [1, 2, 4]
    np.testing.assert_allclose(result.sources[[0, 3, 5]], clean.sources[[0, 3, 5]], atol=1e-4)
    np.testing.assert_allclose(
        np.mean(abs(result.sources) ** 2, -1), np.arange(3) < result.rank[:, None], atol=1e-4
    )
    np.testing.assert_allclose(result.inverse_transform(result.sources), X, atol=1e-3)
    assert np.isfinite(result.history).all()


def test_restart_after_a_silent_block(run):
    trials = mixture(n_trials=2)
    with pytest.warns(xica.RankWarning):
        earlier = run(trials.signals * [[[1]], [[0]]])
    assert worst_correlation(run(trials.signals, init=earlier).sources, trials.sources).min() > 0.99


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_diverging_problem_harms_no_other(run, dtype):
    X = mixture(dtype=dtype, n_trials=3).signals
    init = xica.auxica(X).demixing * np.array([1, 1e4, 1])[:, None, None]
    with pytest.warns(xica.ConvergenceWarning, match=r"\(first: 1\), X has diverged"):
        result = run(X, method="natural_gradient", init=init)
    assert result.status.tolist() == [xica.Status.CONVERGED, xica.Status.DIVERGED, xica.Status.CONVERGED]
    assert np.isfinite(result.sources).all()
    assert np.isfinite(result.mixing).all()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "gain", [1e-13, 1e20, np.array([[1e-8], [1], [1e8]])], ids=["tesla", "huge", "uneven"]
)
def test_units_do_not_matter(run, gain, dtype):
    X = mixture(dtype=dtype, n_trials=4).signals
    np.testing.assert_allclose(run((gain * X).astype(dtype)).sources, run(X).sources, atol=2e-2)


def test_start_without_whitening_survives_any_units(run):
    trial = mixture(dtype="float32")
    assert worst_correlation(run(trial.signals * 1e20, whiten=False).sources, trial.sources) > 0.99


@pytest.mark.parametrize("dtype", DTYPES)
def test_large_offset_loses_no_channel(run, dtype):
    truth = mixture(dtype=dtype).sources
    X = np.array([[2, 1, 0], [1, -2, 1], [0, 1, 2]]) @ truth + 1e6
    assert worst_correlation(run(X.astype(dtype)).sources, truth) > 0.99


def test_source_too_faint_for_a_covariance_matrix_is_kept(run):
    trial = mixture()
    result = run(trial.mixing @ (trial.sources * [[1], [1], [1e-8]]))
    assert result.rank == 3
    assert worst_correlation(result.sources, trial.sources) > 0.99


@pytest.mark.parametrize("kernels", ["reference", "fused"])
@pytest.mark.parametrize(
    "form",
    [
        lambda X: X.astype("int16"),
        lambda X: X.tolist(),
        np.asfortranarray,
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X: X.astype(">f8"),
        lambda X: X.astype(np.longdouble),
        np.ma.array,
    ],
)
def test_forms_of_input(form, kernels):
    X = np.round(100 * mixture().signals)
    given = form(X)
    result = xica.auxica(given, kernels=kernels)
    np.testing.assert_allclose(result.sources, xica.auxica(X, kernels=kernels).sources, atol=1e-10)
    np.testing.assert_array_equal(given, X)


@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (-np.inf, "an infinity")])
def test_bad_sample_is_named(run, value, name):
    X = mixture(n_trials=6).signals.reshape(2, 3, 3, 1000)
    X[1, 2, 1, 997] = value
    with pytest.raises(ValueError, match=rf"{name} at problem \(1, 2\), channel 1, sample 997"):
        run(X)


GOOD = mixture().signals


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (GOOD.T, {}, "transposed, pass X.mT"),
        (GOOD[:, :1], {}, "only 1 samples"),
        (GOOD[0], {}, r"shape \(..., channels, samples\)"),
        (np.empty((0, 2, 50)), {}, "not be empty"),
        ([[1, 2, 3], [1, 2]], {}, "same length"),
        (np.ones((2, 50)), {}, "no signal"),
        (GOOD * 1e200, {}, "Scale it down"),
        (np.ma.masked_greater(GOOD, 1), {}, "masked"),
        (np.broadcast_to(0.0, (2000, 10**6)), {}, "limit is 1024"),
        (GOOD, {"n_components": 4}, "more than the 3 channels"),
        (GOOD, {"n_components": 1.5}, "n_components must be a whole number"),
        (GOOD, {"n_components": 2, "whiten": False}, "need an init"),
        (GOOD, {"method": "ip"}, "Unknown method 'ip'. Choose from 'auto', 'auxica1'"),
        (GOOD, {"contrast": "cube"}, "Unknown contrast"),
        (GOOD, {"center": "yes"}, "Unknown center"),
        (GOOD, {"backend": "gpu"}, "Unknown backend"),
        (GOOD, {"kernels": "fast"}, "Unknown kernels"),
        (GOOD, {"tol": -1}, "tol must be"),
        (GOOD, {"max_iter": -1}, "max_iter must be"),
        (GOOD, {"init": np.eye(4)}, "init has shape"),
        (GOOD, {"init": np.ones((3, 3))}, "init is singular"),
        (GOOD, {"init": 1j * np.eye(3)}, "init is complex"),
        (GOOD, {"init": np.eye(3), "n_components": 2}, "Omit one"),
        (mixture(17).signals, {"kernels": "fused", "method": "iss"}, "at most 16 sources"),
    ],
)
def test_bad_input_is_explained(X, options, message):
    with pytest.raises(ValueError, match=message):
        xica.auxica(X, **options)


def test_other_mistakes_are_explained():
    with pytest.raises(TypeError, match="array of numbers"):
        xica.auxica("meeting.wav")
    with pytest.raises(ValueError, match="step_size must be"):
        xica.natural_gradient(GOOD, step_size=0)
    with pytest.raises(ValueError, match=r"needs \(3 channels, samples\)"):
        xica.auxica(GOOD).transform(GOOD.T)
