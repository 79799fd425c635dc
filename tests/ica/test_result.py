"""What the options and the result promise."""

import dataclasses

import numpy as np
import pytest

import xica
from tests.conftest import PATHS
from tests.support import oracle
from tests.support.checks import DTYPES, METHODS, RULES, is_single, minimiser, mixture, worst_correlation


@pytest.mark.parametrize("dtype", DTYPES)
def test_matrices_reproduce_the_signals(run, dtype):
    X = mixture(dtype=dtype, n_trials=6).signals.reshape(2, 3, 3, 1000) + 2
    result = run(X)
    close = {"atol": 1e-3 if is_single(dtype) else 1e-10, "rtol": 0}
    assert result.sources.dtype == result.demixing.dtype == result.mixing.dtype == result.mean.dtype == dtype
    assert result.n_iter.shape == result.status.shape == result.objective.shape == result.rank.shape == (2, 3)
    np.testing.assert_allclose(result.sources, result.demixing @ (X - result.mean), **close)
    np.testing.assert_allclose(result.transform(X), result.sources, **close)
    np.testing.assert_allclose(result.inverse_transform(result.sources), X, **close)
    np.testing.assert_allclose(np.mean(abs(result.sources) ** 2, axis=-1), 1, **close)
    np.testing.assert_allclose(result.project_back(1).sum(axis=-2), (X - result.mean)[..., 1, :], **close)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("method", ["auto", *RULES, "natural_gradient"])
def test_stop_rule_and_objective_are_true(run, method, dtype):
    X = mixture(dtype=dtype).signals
    options = {"method": method, "contrast": "logcosh" if method == "auto" else "auto"}
    result = run(X, tol=1e-3, **options)
    before = run(X, **options, tol=0, max_iter=int(result.n_iter) - 1)
    gradients = [abs(oracle.relative_gradient(minimiser(r), X - r.mean)).max() for r in (result, before)]
    assert result.converged
    assert gradients[0] < 1e-3 <= gradients[1]
    assert result.objective == pytest.approx(oracle.objective(minimiser(result), X - result.mean), abs=1e-11)
    assert run(X, **options, tol=1e-3, max_iter=int(result.n_iter)).converged


@pytest.mark.parametrize("run", [*PATHS, "emulated-fused"], indirect=True)
def test_each_problem_stops_on_its_own(run):
    X = np.stack([mixture(3, 300, kind, "complex128").signals for kind in xica.datasets.SOURCES])
    together = run(X, method="auxica1", tol=1e-3)
    assert len(set(together.n_iter)) == 3
    for i, x in enumerate(X):
        alone = run(x, method="auxica1", tol=1e-3)
        assert alone.n_iter == together.n_iter[i]
        np.testing.assert_allclose(alone.sources, together.sources[i], atol=1e-9)


def test_running_out_of_iterations_is_reported(run):
    with pytest.warns(xica.ConvergenceWarning, match=r"2 of 2 problems.*in 2 iterations") as caught:
        result = run(mixture(n_trials=2).signals, max_iter=2)
    assert caught[0].filename.endswith("conftest.py")
    assert result.n_iter.tolist() == [2, 2]
    assert result.status.tolist() == [xica.Status.MAX_ITER] * 2
    assert not result.converged.any()


def test_history_follows_each_problem(run):
    X = np.stack([mixture(kind=kind).signals for kind in ("stationary", "sparse")])
    result = run(X, history=True)
    assert result.history.shape == (2, result.n_iter.max() + 1)
    early = run(X, max_iter=3, tol=0, history=True).history
    np.testing.assert_allclose(np.diff(result.history[:, :4]), np.diff(early), atol=1e-12)
    assert np.diff(result.history).max() < 1e-12
    for history, n_iter, objective in zip(result.history, result.n_iter, result.objective, strict=True):
        assert np.all(history[n_iter:] == objective)
    assert run(X).history.shape == (2, 0)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_restart_from_a_converged_result(run, method, dtype):
    X = mixture(dtype=dtype, n_trials=8).signals
    first = run(X, method=method)
    again = run(X, method=method, init=first)
    assert again.n_iter.max() <= 1
    np.testing.assert_allclose(again.sources, first.sources, atol=1e-2)


@pytest.mark.parametrize("method", [*RULES, "fastica"])
def test_init_keeps_its_order(run, method):
    X = mixture().signals
    first = run(X, method=method)
    again = run(X, method=method, init=first.demixing[[2, 0, 1]])
    np.testing.assert_allclose(again.sources, first.sources[[2, 0, 1]], atol=1e-3)


def test_order_and_phase_come_from_the_data(run):
    X = mixture(dtype="complex128", n_trials=10).signals
    expected = xica.auxica(X, method="auxica1", kernels="reference", tol=1e-9).sources
    for method in RULES:
        np.testing.assert_allclose(run(X[:, ::-1], method=method, tol=1e-9).sources, expected, atol=1e-5)


@pytest.mark.parametrize("n_channels", [5, 12])
def test_fewer_components_span_the_principal_subspace(run, n_channels):
    trials = mixture(n_channels=n_channels, n_trials=2)
    X = trials.signals + 0.01 * np.random.default_rng(0).standard_normal(trials.signals.shape)
    result = run(X, 3, contrast="logcosh")
    axes = np.linalg.svd(X - result.mean, full_matrices=False)[0][..., :3]
    np.testing.assert_allclose(result.mixing @ result.demixing, axes @ axes.mT, atol=1e-9)
    assert result.rank.tolist() == [n_channels] * 2
    assert worst_correlation(result.sources, trials.sources).min() > 0.99
    reduced = axes[0].T @ (X - result.mean)[0]
    assert result.objective[0] == pytest.approx(oracle.objective(minimiser(result)[0] @ axes[0], reduced))
    assert run(X, init=run(X, 3)).n_iter.max() <= 1


@pytest.mark.parametrize("method", METHODS)
def test_one_component(run, method):
    X = mixture().signals
    principal = np.linalg.svd(X - X.mean(axis=1, keepdims=True), full_matrices=False)[2][:1]
    assert worst_correlation(run(X, 1, method=method).sources, principal) > 1 - 1e-9


def test_complex_data_is_centred_only_where_it_has_an_offset(run):
    X = mixture(dtype="complex128", n_trials=40).signals
    X[7] += 0.5j * abs(X[7]).std()
    is_centred = run(X).mean.any(axis=(1, 2))
    assert np.flatnonzero(is_centred).tolist() == [7]
    np.testing.assert_allclose(run(X, center=True).mean, X.mean(axis=-1, keepdims=True), atol=1e-12)
    assert not run(X.real, center=False, max_iter=1, tol=0).mean.any()


def test_chunks_give_the_same_result(run, monkeypatch):
    X = mixture(n_trials=7).signals
    whole = run(X, history=True)
    monkeypatch.setattr("xica._core.chunks.chunk_bytes", lambda *_: 5 * X[0].nbytes // 2)
    for name, value in vars(run(X, history=True, init=None)).items():
        if not isinstance(value, str):
            np.testing.assert_allclose(value, getattr(whole, name), atol=1e-9, err_msg=name)
    assert run(X, init=whole).n_iter.max() <= 1


def test_result_is_frozen_with_a_short_repr():
    result = xica.auxica(mixture(n_trials=5).signals)
    assert "converged=5/5" in repr(result)
    assert len(repr(result)) < 120
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.sources = None


@pytest.mark.parametrize("shape", [(3, 200_001), (2, 90, 3, 700)])
def test_transform_of_a_large_strided_input(shape):
    X = np.asfortranarray(np.random.default_rng(0).laplace(size=shape) + 5)
    result = xica.auxica(X, 2, max_iter=1, tol=0)
    sources = result.transform(X)
    np.testing.assert_allclose(sources, result.demixing @ (X - result.mean), atol=1e-12)
    np.testing.assert_allclose(result.inverse_transform(sources), result.mixing @ sources + result.mean)
