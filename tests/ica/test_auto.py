"""The default method and the default contrast."""

import dataclasses

import numpy as np
import pytest
import scipy.signal

import xica
from tests.conftest import PATHS
from tests.support import oracle
from tests.support.checks import DTYPES, RULES, is_single, minimiser, mixture, worst_correlation
from xica._kernels import Kernels
from xica.separation.models import MODELS
from xica.separation.rules import quasi_newton


def laplace_uniform_hum(seed, n_samples=5000):
    rng = np.random.default_rng(seed)
    hum = np.sin(2 * np.pi * 50 * np.arange(n_samples) / 250 + rng.uniform(0, 7))
    sources = np.vstack([rng.laplace(size=(3, n_samples)), rng.uniform(-1, 1, (2, n_samples)), hum])
    return rng.normal(size=(6, 6)) @ sources, sources


def qam_and_bursts(seed, n_samples=5000):
    rng = np.random.default_rng(seed)
    symbols = rng.choice([-3, -1, 1, 3], (2, n_samples)) + 1j * rng.choice([-3, -1, 1, 3], (2, n_samples))
    sources = np.vstack([symbols, xica.datasets.sources("stationary", (2, n_samples), seed=rng)])
    return xica.datasets.random_mixing((4, 4), seed=rng) @ sources, sources


def stacked(scene, seeds):
    return map(np.stack, zip(*map(scene, seeds), strict=True))


@pytest.mark.parametrize(("scene", "n_subgaussian"), [(laplace_uniform_hum, 3), (qam_and_bursts, 2)])
def test_subgaussian_sources_separate_by_default(run, scene, n_subgaussian):
    X, sources = stacked(scene, range(100 if run.kernels == "fused" else 20))
    result = run(X)
    assert worst_correlation(result.sources, sources).min() > 0.99
    assert np.all(result.subgaussian.sum(axis=-1) == n_subgaussian)
    assert run(X[:5], init=run(X[:5])).n_iter.max() <= 1


@pytest.mark.parametrize("method", [*RULES, "fastica", "natural_gradient"])
def test_named_methods_separate_them_too(run, method):
    X, sources = stacked(laplace_uniform_hum, range(2))
    assert worst_correlation(run(X.astype("f4"), method=method).sources, sources).min() > 0.99


def test_false_minimum_between_two_discrete_sources_is_left(run, monkeypatch):
    sources = np.random.default_rng(0).choice([-1.0, 0, 0, 0, 0, 1], (2, 20_000))
    start = np.array([[1.0, 1], [1, -1]])
    assert worst_correlation(run(sources, init=start).sources, sources) > 0.99
    monkeypatch.setattr("xica.separation.strategy.escape", lambda *_: None)
    assert worst_correlation(run(sources, init=start).sources, sources) < 0.8


@pytest.mark.slow
def test_many_uniform_sources(run):
    sources = np.random.default_rng(0).uniform(-1, 1, (16, 9000))
    X = xica.datasets.random_mixing((16, 16), dtype="f8", seed=0) @ sources
    assert worst_correlation(run(X).sources, sources) > 0.99


def test_the_natural_gradient_keeps_its_two_models(run):
    X = np.stack([laplace_uniform_hum(0)[0], mixture(6, 5000).signals])
    result = run(X, method="natural_gradient", history=True)
    r = abs(minimiser(result) @ (X - result.mean))
    log_cosh = np.logaddexp(r, -r) - np.log(2)
    cost = np.where(result.subgaussian[..., None], r**2 / 2 - log_cosh, log_cosh).mean(axis=-1).sum(axis=-1)
    np.testing.assert_allclose(result.objective, cost - np.linalg.slogdet(minimiser(result))[1], atol=1e-9)
    np.testing.assert_allclose(result.history[:, -1], result.objective)
    assert result.history.shape[1] == result.n_iter.max() + 1
    assert np.diff(result.history[:, -6:]).max() < 1e-12


@pytest.mark.parametrize("kind", xica.datasets.SOURCES)
def test_a_named_rule_gives_the_log_cosh_answer_on_the_papers_sources(run, kind):
    X = mixture(6, kind=kind, dtype="complex128", n_trials=20).signals
    expected = xica.auxica(X, contrast="logcosh")
    result = run(X, method="auxica1")
    assert not result.subgaussian.any()
    np.testing.assert_allclose(result.objective, expected.objective, atol=1e-8)


@pytest.mark.parametrize("dtype", ["float32", *(pytest.param(d, marks=pytest.mark.slow) for d in DTYPES[1:])])
@pytest.mark.parametrize("shape", [(3, 12, 1500), (2, 12, 11_101)])
@pytest.mark.slow
def test_many_sources_converge_in_few_steps(run, dtype, shape):
    trials = mixture(*shape[1:], dtype=dtype, n_trials=shape[0])
    X = np.linalg.qr(trials.mixing)[0] @ trials.sources
    result = run(X, history=True, contrast="logcosh")
    assert result.n_iter.max() < 45
    assert np.diff(result.history).max() < (1e-5 if is_single(dtype) else 1e-7)
    for W, x in zip(minimiser(result), X - result.mean, strict=True):
        assert abs(oracle.relative_gradient(W, x)).max() < (1.01e-4 if is_single(dtype) else 1e-6)
    assert run(X, init=result, contrast="logcosh").n_iter.max() <= 1
    assert run(X, contrast="logcosh", max_iter=50, tol=0).n_iter.tolist() == [50] * len(X)


@pytest.mark.parametrize("run", ["numpy-fused", "emulated-fused"], indirect=True)
@pytest.mark.parametrize(("n_sources", "n_samples"), [(3, 700), (9, 15_000), (17, 9000)])
def test_fused_derivatives_match_plain_array_code(run, n_sources, n_samples):
    trials = mixture(n_sources, n_samples, dtype="complex128", n_trials=1)
    kernels = Kernels("auto" if n_sources == 9 else "fused"), Kernels("reference")
    fused, plain = (
        own.run(MODELS["logcosh"].derivatives, trials.sources, trials.mixing, (), None, with_curvature=True)
        for own in kernels
    )
    for actual, expected in zip(fused, plain, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-12)


@pytest.mark.parametrize("shape", [(4, 70_000), (4, 140_000), (8, 30_000)])
def test_a_long_problem_reaches_the_sweeps_minimum_in_fewer_passes(shape):
    X = mixture(*shape).signals
    default, swept = xica.auxica(X, contrast="logcosh", history=True), xica.auxica(X, method="auxica1")
    assert default.n_iter < swept.n_iter / 2
    assert np.diff(default.history).max() < 1e-12
    np.testing.assert_allclose(default.sources, swept.sources, atol=1e-3)


@pytest.mark.parametrize("n_sources", [16, 20])
@pytest.mark.slow
def test_thread_count_changes_no_bit_with_many_sources(monkeypatch, n_sources):
    X = mixture(n_sources, 40_000).signals
    expected = xica.auxica(X).sources
    for n_threads in ("1", "3"):
        monkeypatch.setenv("OMP_NUM_THREADS", n_threads)
        np.testing.assert_array_equal(xica.auxica(X).sources, expected)


@pytest.mark.parametrize("scene", [laplace_uniform_hum, qam_and_bursts])
def test_safeguard_alone_descends_to_the_solution(scene, monkeypatch):
    """Every other proposal is made to climb, so that all progress is the auxiliary-function sweep's."""
    X, sources = scene(0, 2000)
    monkeypatch.setattr(quasi_newton, "newton_step", lambda xp, memory, gradient, _: -gradient)
    start = xica.auxica(X, contrast="logcosh", max_iter=0, tol=0)
    start = dataclasses.replace(start, method="natural_gradient", subgaussian=np.ones(len(X), bool))
    result = xica.natural_gradient(X, init=start, kernels="reference", max_iter=1200, tol=0, history=True)
    assert worst_correlation(result.sources, sources) > 0.99
    assert np.diff(result.history[600:]).max() < 1e-12
    fixed = xica.auxica(X, contrast="logcosh", kernels="reference", max_iter=60, tol=0, history=True)
    assert np.diff(fixed.history).max() < 1e-12


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("n_gaussian", [1, 2])
def test_several_gaussian_sources_are_reported(run, dtype, n_gaussian, recwarn):
    trial = mixture(4, 3000, dtype=dtype)
    sources = trial.sources.copy()
    sources[:n_gaussian] = xica.datasets.random_mixing((n_gaussian, 3000), dtype=dtype, seed=1)
    result = run(trial.mixing @ sources)
    assert [warning.category for warning in recwarn] == [xica.IdentifiabilityWarning] * (n_gaussian > 1)
    assert result.identifiable.sum() == (4 if n_gaussian == 1 else 2)
    assert worst_correlation(result.sources[result.identifiable], sources[n_gaussian:]) > 0.99


def test_real_symbols_in_complex_data_are_not_silently_wrong(run):
    symbols = np.random.default_rng(0).choice([-1, 1], (8, 3, 3000))
    with pytest.warns(xica.IdentifiabilityWarning, match="BPSK"):
        result = run(xica.datasets.random_mixing((8, 3, 3), seed=0) @ symbols)
    assert np.all((worst_correlation(result.sources, symbols) > 0.99) | ~result.identifiable.all(axis=-1))


@pytest.mark.parametrize("method", ["auto", "auxica1", "fastica", "natural_gradient"])
@pytest.mark.parametrize(("dtype", "size"), [("float64", 1e3), ("float64", 1e9), ("complex64", 1e6)])
def test_huge_outlier_is_named(run, method, dtype, size, recwarn):
    X = mixture(n_samples=3000, dtype=dtype, n_trials=3).signals
    X[1, 2, 1234] = size
    assert run(X, method=method, max_iter=300, reject=False).outlier.tolist() == [-1, 1234, -1]
    assert "(first: 1), X has a huge outlier at sample 1234" in str(recwarn.pop(xica.OutlierWarning).message)


@pytest.mark.parametrize("run", [path for path in PATHS if "strict" not in path], indirect=True)
@pytest.mark.slow
def test_eeg_reaches_a_minimum_that_picard_accepts(run, data_dir):
    picard = pytest.importorskip("picard").picard
    X = np.load(data_dir / "biosignals/eeglab32.npy")
    X = scipy.signal.sosfiltfilt(scipy.signal.butter(4, 1, "high", fs=128, output="sos"), X)
    result = run(X, contrast="logcosh", tol=1e-5)
    options = {"ortho": False, "extended": False, "tol": 1e-5}
    whitener, W, _ = picard(X, random_state=0, **options)
    assert result.n_iter < 150
    # Different starts end in minima that lie this close.
    assert result.objective < oracle.objective(W @ whitener, X - result.mean) + 1e-2
    sources = result.scale[:, None] * result.sources
    assert picard(sources, whiten=False, w_init=np.eye(32), return_n_iter=True, **options)[-1] == 0
