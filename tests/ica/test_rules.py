"""The rules against the published equations."""

import functools
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import xica
from tests.conftest import PATHS
from tests.support import oracle
from tests.support.checks import DTYPES, METHODS, RULES, assert_same_rows, is_single, minimiser, mixture

QUICK = [(2, "float64"), (3, "float64"), (3, "complex64"), (3, "complex128"), (6, "complex64")]


def check_iterates(run, method, n_sources, dtype, counts=(1, 2, 3, 8), n_samples=403, **options):
    kind = xica.datasets.SOURCES[n_sources % 2]
    x = oracle.whitened(mixture(n_sources, n_samples, kind, np.promote_types(dtype, "f8")).signals)
    weight = {"weight": oracle.laplace_weight} if options else {}
    W = np.eye(n_sources, dtype=x.dtype)
    for count in range(1, max(counts) + 1):
        W = getattr(oracle, method)(W, x, **weight)
        if count in counts:
            result = run(
                x.astype(dtype),
                method=method,
                center=False,
                init=np.eye(n_sources),
                max_iter=count,
                tol=0,
                **options,
            )
            assert result.n_iter == count
            assert_same_rows(minimiser(result), W, 1e-3 if is_single(dtype) else 1e-9)


@pytest.mark.parametrize(
    ("n_sources", "dtype"),
    [
        pytest.param(size, dtype, marks=[] if (size, dtype) in QUICK else pytest.mark.slow)
        for size in range(2, 9)
        for dtype in DTYPES
    ],
)
@pytest.mark.parametrize("method", RULES)
def test_iterates_match_the_equations(run, method, n_sources, dtype):
    check_iterates(run, method, n_sources, dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n_sources", [2, 5])
@pytest.mark.parametrize("method", ["fastica", "natural_gradient"])
def test_baselines_match_the_equations(run, method, n_sources, dtype):
    check_iterates(run, method, n_sources, dtype, counts=(1, 2, 3))


@pytest.mark.parametrize("dtype", ["float64", "complex64"])
@pytest.mark.parametrize("method", RULES)
def test_laplace_iterates_match_the_equations(run, method, dtype):
    check_iterates(run, method, 3, dtype, counts=(1, 3), contrast="laplace")


@pytest.mark.parametrize("run", [path for path in PATHS if "reference" in path], indirect=True)
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("method", METHODS)
def test_many_sources_match_the_equations(run, method, dtype):
    check_iterates(run, method, 19, dtype, counts=(1, 2), n_samples=2500)


@pytest.mark.parametrize("run", [path for path in PATHS if "reference" in path], indirect=True)
@pytest.mark.parametrize(("n_sources", "dtype"), [(25, "complex64"), (25, "float64"), (50, "complex128")])
def test_steering_by_blocks_matches_the_equations(run, n_sources, dtype):
    check_iterates(run, "iss", n_sources, dtype, counts=(1, 2), n_samples=2500)


@pytest.mark.parametrize("model", [None, xica.auxiva, xica.ilrma])
def test_steering_by_blocks_stops_where_one_pass_does(model, monkeypatch):
    X = mixture(5, 600, dtype="complex128", n_trials=4).signals
    separate = functools.partial(model or xica.auxica, X, method="iss", tol=1e-2, max_iter=500)
    whole = separate()
    monkeypatch.setattr(sys.modules["xica.separation.rules.iss"], "_MOST_STEERED_AT_ONCE", 2)
    by_blocks = separate()
    np.testing.assert_array_equal(by_blocks.n_iter, whole.n_iter)
    np.testing.assert_allclose(by_blocks.sources, whole.sources, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("run", ["numpy-fused", "cupy-fused"], indirect=True)
@pytest.mark.parametrize(("n_sources", "dtype"), [(9, "complex128"), (16, "float64")])
@pytest.mark.parametrize("method", METHODS)
def test_rules_fused_for_many_sources_match_the_equations(run, method, n_sources, dtype):
    check_iterates(run, method, n_sources, dtype, counts=(1, 2), n_samples=2500)


@pytest.mark.slow
@pytest.mark.parametrize(("n_sources", "dtype"), [(9, "complex64"), (20, "float64")])
@pytest.mark.parametrize("method", METHODS)
def test_a_batch_of_many_sources_matches_plain_array_code(method, n_sources, dtype):
    X = mixture(n_sources, 700, dtype=dtype, n_trials=37).signals
    separate = getattr(xica, method, functools.partial(xica.auxica, method=method))
    chosen, plain = (separate(X, max_iter=2, tol=0, kernels=name).sources for name in ("auto", "reference"))
    assert n_sources > 16 or not np.array_equal(chosen, plain)
    np.testing.assert_allclose(chosen, plain, atol=0.02 if is_single(dtype) else 1e-6)


def test_covariances_in_several_passes_give_the_same_sweep(monkeypatch):
    X, options = mixture(11, dtype="complex128").signals, {"max_iter": 2, "tol": 0}
    expected = xica.auxica(X, method="auxica1", **options).sources
    monkeypatch.setattr("xica._core.sizes.COVARIANCE_BYTES_PER_PASS", 4 * 16 * 11**2)
    np.testing.assert_allclose(xica.auxica(X, method="auxica1", **options).sources, expected, atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("run", ["emulated-fused"], indirect=True)
@pytest.mark.parametrize(
    ("method", "n_sources", "dtype", "n_samples"),
    [
        *((method, 3, "complex128", 403) for method in METHODS),
        ("auxica1", 2, "float32", 4500),
        ("auxica2", 2, "complex64", 403),
        ("auxica1", 6, "complex64", 2100),
        ("iss", 8, "float64", 403),
    ],
)
def test_cuda_source_matches_the_equations(run, method, n_sources, dtype, n_samples):
    check_iterates(run, method, n_sources, dtype, counts=(1, 3), n_samples=n_samples)


@pytest.mark.parametrize("dtype", ["float64", "complex64"])
@pytest.mark.parametrize("method", ["auto", *RULES])
@settings(max_examples=10, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    kind=st.sampled_from(xica.datasets.SOURCES),
    contrast=st.sampled_from(["logcosh", "laplace"]),
    n_sources=st.sampled_from([2, 3]),
    n_samples=st.integers(60, 700),
    seed=st.integers(0, 10**6),
    whiten=st.booleans(),
)
def test_objective_never_rises(run, method, dtype, kind, contrast, n_sources, n_samples, seed, whiten):
    X = mixture(n_sources, n_samples, kind, dtype, seed, n_trials=3).signals
    history = run(X, method=method, contrast=contrast, whiten=whiten, max_iter=8, tol=0, history=True).history
    rounding = 100 * np.finfo(dtype).eps * np.maximum(abs(history[:, :-1]), 10)
    assert history.shape == (3, 9)
    assert np.all(np.diff(history) <= rounding)
    assert np.all(history[:, -1] < history[:, 0])


@pytest.mark.parametrize("method", RULES)
def test_nearly_equal_rows_do_not_break_single_precision(run, method):
    trials = mixture(dtype="complex64", n_trials=20)
    X = (np.ones((3, 3)) + 3e-4 * np.eye(3)).astype("f4") @ trials.sources
    result = run(X, method=method, whiten=False)
    assert result.converged.all()
    assert xica.metrics.snr(result.sources, trials.sources, rescale=True).min() > 20


def test_pair_with_coinciding_eigenvalues(run):
    """With equal amplitudes in both rows, V_m equals V_n and any rotation solves the pair."""
    x = np.tile([[1.0, 1, -1, -1], [1, -1, 1, -1]], 25)
    result = run(x, method="auxica2", whiten=False, max_iter=3, tol=0, history=True)
    np.testing.assert_allclose(result.sources @ result.sources.T / 100, np.eye(2), atol=1e-12)
    assert np.all(np.diff(result.history) <= 1e-14)
