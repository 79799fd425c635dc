"""Samples that are left out of the fit: by their weight, or as artefacts."""

import numpy as np
import pytest
import scipy.signal

import xica
from tests.support.checks import METHODS, mixture, worst_correlation
from xica.estimators import AuxICA
from xica.metrics import mutual_information_reduction

ignore_unclear = pytest.mark.filterwarnings("ignore::xica.IdentifiabilityWarning")


def glitched(count, n_trials=10, dtype="float64", size=1000):
    rng, trials = np.random.default_rng(count), mixture(4, 5000, dtype=dtype, n_trials=n_trials)
    X, is_glitch = trials.signals.copy(), np.zeros((n_trials, 5000), bool)
    for x, marks in zip(X[1:], is_glitch[1:], strict=True):
        marks[[100, 101] if count == 2 else rng.choice(5000, count, replace=False)] = True
        channels = rng.integers(4, size=1 if count == 2 else count)
        x[channels, np.flatnonzero(marks)] = size * x.std() * rng.uniform(0.5, 1, count)
    return trials, X, is_glitch


@pytest.mark.parametrize(
    ("count", "dtype", "size"), [(2, "float64", 1e3), (60, "float32", 1e8), (5, "complex64", 1e3)]
)
def test_glitches_give_the_clean_fit(run, count, dtype, size):
    trials, X, is_glitch = glitched(count, dtype=dtype, size=size)
    result = run(X)
    np.testing.assert_array_equal(result.rejected, is_glitch)
    assert (
        worst_correlation(result.transform(trials.signals), xica.auxica(trials.signals).sources).min()
        > 0.9995
    )
    assert np.isfinite(result.sources).all()


@ignore_unclear
@pytest.mark.parametrize("count", [2, 5, 150])
@pytest.mark.parametrize("options", [{"reject": False}, {"contrast": "logcosh"}])
def test_a_fit_that_keeps_glitches_warns(count, options):
    _, X, is_glitch = glitched(count)
    with pytest.warns(xica.OutlierWarning, match="9 of 10 problems"):
        result = xica.auxica(X, **options)
    assert not result.rejected.any()
    assert is_glitch[np.arange(1, 10), result.outlier[1:]].all()


def loud_stretch(n_sources, share, draw):
    """Laplace sources, and over a stretch of them other ones with another mixing, a hundred times as loud."""
    rng, length = np.random.default_rng(n_sources), int(5000 * share)
    sources, (mixing, other) = (
        rng.laplace(size=(4, n_sources, 5000)),
        rng.normal(size=(2, 4, n_sources, n_sources)),
    )
    X, loud = mixing @ sources, draw(rng, size=(4, n_sources, length))
    X[..., :length] += 100 * other @ loud
    return X, sources, loud


@pytest.mark.parametrize(("n_sources", "share"), [(3, 0.06), (4, 0.15), (6, 0.08)])
def test_a_long_burst_of_noise_is_left_out(n_sources, share):
    X, sources, noise = loud_stretch(n_sources, share, np.random.Generator.normal)
    result, quiet = xica.auxica(X), slice(noise.shape[-1], None)
    assert result.rejected[:, : quiet.start].mean() > 0.9
    assert worst_correlation(result.sources[..., quiet], sources[..., quiet]).min() > 0.99


def test_a_loud_event_of_separable_sources_is_kept():
    X, *_ = loud_stretch(4, 0.15, np.random.Generator.laplace)
    assert not xica.auxica(X).rejected.any()


def test_any_method_can_reject():
    _, X, is_glitch = glitched(5)
    np.testing.assert_array_equal(xica.auxica(X, contrast="logcosh", reject=True).rejected, is_glitch)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("n_channels", "noise"), [(4, 0), (4, 0.02), (10, 0.05)])
@pytest.mark.parametrize("width", [12, 0.1])
@pytest.mark.slow
def test_blinks_and_spikes_are_sources(n_channels, noise, width):
    rng, time = np.random.default_rng(0), np.arange(10_000)
    sources = rng.laplace(size=(8, 4, 10_000))
    sources[:, 0] = sum(60 * np.exp(-(((time - at) / width) ** 2)) for at in rng.choice(time, 8))
    mixing = np.linalg.qr(rng.normal(size=(8, n_channels, 4)))[0] @ (np.eye(4) + rng.random((8, 4, 4)))
    result = xica.auxica(mixing @ sources + noise * rng.normal(size=(8, n_channels, 10_000)))
    assert not result.rejected.any()
    assert worst_correlation(result.sources, sources).min() > 0.97


@pytest.mark.filterwarnings("ignore::xica.OutlierWarning")
def test_a_source_of_a_few_spikes_alone_is_kept():
    rng = np.random.default_rng(1)
    sources = rng.laplace(size=(40, 4, 3000))
    sources[:, 0] = 60 * (np.arange(3000) % 700 == 100)
    result = xica.auxica(rng.normal(size=(40, 4, 4)) @ sources)
    assert not result.rejected.any()
    assert worst_correlation(result.sources, sources).min() > 0.99


@ignore_unclear
@pytest.mark.parametrize("count", [2, 5])
def test_missing_value_codes_in_the_foetal_ecg(data_dir, count):
    rng, clean = np.random.default_rng(0), np.load(data_dir / "biosignals/foetal_ecg.npy")
    X, expected = clean.copy(), xica.auxica(clean)
    X[rng.integers(8, size=count), rng.choice(2497, count)] = -9999
    result = xica.auxica(X)
    assert (expected.rejected.sum(), result.rejected.sum()) == (0, count)
    assert worst_correlation(result.transform(clean), expected.sources) > 0.99


@ignore_unclear
def test_bursts_in_eeg(data_dir):
    clean = np.load(data_dir / "biosignals/eeglab32.npy")
    clean = scipy.signal.sosfiltfilt(scipy.signal.butter(4, 1, "high", fs=128, output="sos"), clean)
    rng, X, expected = np.random.default_rng(0), clean.copy(), xica.auxica(clean)
    pattern = 10 * clean.std() * rng.normal(size=(32, 4))
    for start in range(1000, 30_000, 5000):
        X[:, start : start + 64] += pattern @ rng.normal(size=(4, 64))
    scores = [mutual_information_reduction(r.demixing, clean) for r in (xica.auxica(X), expected)]
    assert not expected.rejected.any()
    assert scores[0] == pytest.approx(scores[1], abs=0.1)


@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_whole_weights_are_repeats(run, method):
    X, weight = mixture(dtype="complex128").signals + 1, np.random.default_rng(0).integers(4, size=1000)
    options = {"method": method, "contrast": "logcosh", "max_iter": 8, "tol": 0}
    expected = xica.auxica if method in ("auto", *METHODS[:-2]) else getattr(xica, options.pop("method"))
    expected = expected(np.repeat(X, weight, axis=1), **options)
    result = run(np.where(weight > 0, X, np.nan), sample_weight=weight, **options | {"method": method})
    np.testing.assert_allclose(result.demixing, expected.demixing, atol=1e-8)
    np.testing.assert_allclose(result.objective, expected.objective)


@pytest.mark.parametrize("n_sources", [3, 20])
def test_recordings_of_unequal_length_in_one_batch(run, n_sources):
    X, lengths = mixture(n_sources, 1601, n_trials=3).signals, [1601, 1000, 1222]
    is_inside = np.arange(1601) < np.c_[lengths]
    result = run(np.where(is_inside[:, None], X, np.nan), sample_weight=is_inside)
    for x, sources, length in zip(X, result.sources, lengths, strict=True):
        np.testing.assert_allclose(sources[:, :length], xica.auxica(x[:, :length]).sources, atol=1e-6)
        assert np.isnan(sources[:, length:]).all()


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        (np.ones(999), r"shape \(999,\), but X needs \(1000,\)"),
        (-np.ones(1000), "not negative"),
        (np.full(1000, np.nan), "finite"),
        (np.zeros(1000), "0 for all samples"),
        (np.arange(1000) < 3, "only 3 samples"),
        (np.arange(1000) != 5, "NaN at channel 1, sample 9"),
    ],
)
def test_bad_weights_are_explained(weight, message):
    X = mixture().signals
    X[0, 5] = X[1, 9] = np.nan
    with pytest.raises(ValueError, match=message):
        xica.auxica(X, sample_weight=weight)


def test_the_estimator_and_stability_leave_out_the_same_samples():
    trials, X, is_glitch = glitched(5, n_trials=2)
    X, weight = X[1], np.arange(5000) >= 50
    X[:, :50] = np.nan
    fitted = AuxICA().fit(X.T, sample_weight=weight)
    np.testing.assert_array_equal(fitted.rejected_, is_glitch[1] & weight)
    assert worst_correlation(fitted.transform(trials.signals[1].T).T, trials.sources[1]) > 0.995
    assert xica.stability(X, 4, bootstrap=True, sample_weight=weight).scores.min() > 0.995
