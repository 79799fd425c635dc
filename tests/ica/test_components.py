"""How many components there are: the rank of rounded data, a share, the noise floor, and many channels."""

import numpy as np
import pytest
from sklearn.decomposition import PCA

import xica
from tests.support.checks import mixture, worst_correlation
from xica.estimators import AuxICA


def sixteen_bits(X):
    """As an EDF file has them: a gain and an offset for each channel, and then in volts."""
    low, span = X.min(axis=1, keepdims=True), np.ptp(X, axis=1, keepdims=True)
    return (np.round((X - low) / span * 65535) * span / 65535 + low) * 1e-6


ROUNDINGS = {
    "single": lambda X: X.astype("f4").astype("f8"),
    "scaled single": lambda X: X.astype("f4").astype("f8") * 1e-6,
    "4 decimals": lambda X: X.round(4),
    "6 digits": lambda X: np.char.mod("%.6g", X).astype("f8"),
    "a tenth": lambda X: X.round(1),
    "integers": lambda X: X.round().astype("i2"),
    "16 bits": sixteen_bits,
    "16 bits in single": lambda X: sixteen_bits(X).astype("f4"),
}


def rank(X):
    return xica.auxica(X, contrast="logcosh", max_iter=0, tol=0).rank


def noisy(n_sources, n_channels, n_samples, noise=1.0, seed=0):
    rng = np.random.default_rng(seed)
    sources = rng.laplace(size=(n_sources, n_samples))
    return rng.normal(size=(n_channels, n_sources)) @ sources + noise * rng.normal(
        size=(n_channels, n_samples)
    ), sources


@pytest.mark.filterwarnings("ignore::xica.RankWarning")
@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_rounding_noise_is_no_component_of_eeg(data_dir, rounding):
    eeg = np.load(data_dir / "biosignals/eeglab32.npy")[:, :8000].astype("f8")
    assert rank(ROUNDINGS[rounding](eeg)) == 32
    assert rank(ROUNDINGS[rounding](eeg - eeg.mean(axis=0))) == 31
    eeg[[5, 20]] = [[0.5, 0.3, 0.2], [0.2, 0.2, 0.6]] @ eeg[[4, 6, 19]]
    assert rank(ROUNDINGS[rounding](eeg - eeg.mean(axis=0))) == 29


def test_faint_sources_of_16_bit_data_are_kept(run):
    sources = mixture(3, 4000).sources
    X = np.stack([[[3000, 2000, gain], [2000, -3000, 0], [5000, -1000, 0]] @ sources for gain in (3, 0)])
    with pytest.warns(xica.RankWarning, match="1 of 2 problems"):
        result = run(X.round())
    assert result.rank.tolist() == [3, 2]
    assert worst_correlation(result.sources[0], sources) > 0.97
    assert rank(([[3000, 2000, 0], [2000, -3000, 0], [0, 0, 0.4]] @ sources).round()) == 3


@pytest.mark.parametrize(
    "draw", [lambda rng: rng.laplace(size=(300, 3, 500)), lambda rng: rng.poisson(9, (300, 2, 2000))]
)
def test_ill_conditioned_mixtures_are_not_taken_for_rounded(draw):
    sources = draw(rng := np.random.default_rng(0))
    size = sources.shape[1]
    mixing = 1 + rng.normal(size=(300, size, size)) * np.geomspace(1e-5, 1e-3, 300)[:, None, None]
    assert np.all(rank(mixing @ sources) == size)


@pytest.mark.filterwarnings("ignore::xica.IdentifiabilityWarning")
@pytest.mark.parametrize("share", [0.5, 0.9, 0.99])
def test_a_share_of_the_variance_is_counted_as_scikit_learn_does(run, share):
    X, _ = noisy(5, 12, 2000, noise=0.5)
    assert len(run(X, share).sources) == PCA(share).fit(X.T).n_components_


@pytest.mark.parametrize(
    ("n_sources", "n_channels", "n_samples"), [(3, 50, 500), (30, 50, 5000), (12, 400, 1000)]
)
@pytest.mark.parametrize("spread", [0, 0.3])
def test_auto_counts_the_sources_above_the_noise(n_sources, n_channels, n_samples, spread):
    levels = 0.5 + spread * np.random.default_rng(0).uniform(-0.5, 0.5, (n_channels, 1))
    X = np.stack([noisy(n_sources, n_channels, n_samples, levels, seed)[0] for seed in range(5)])
    result = xica.auxica(X, "auto", max_iter=0, tol=0)
    assert np.count_nonzero(result.scale, axis=-1).tolist() == [n_sources] * 5


def test_auto_counts_each_problem_and_keeps_all_of_clean_data(run):
    X = np.stack([noisy(2, 12, 3000)[0], noisy(4, 12, 3000)[0], noisy(12, 12, 3000, noise=0)[0]])
    result = run(X, "auto")
    assert np.count_nonzero(result.scale, axis=-1).tolist() == [2, 4, 12]
    assert result.status.tolist() == [xica.Status.CONVERGED] * 3


@pytest.mark.parametrize(
    ("n_channels", "n_samples", "dtype"), [(1200, 2500, "f8"), (300, 200, "f4"), (20_000, 150, "f8")]
)
def test_few_components_of_many_channels(run, n_channels, n_samples, dtype):
    X, sources = noisy(3, n_channels, n_samples)
    result = run((X + 100).astype(dtype), 3)
    assert worst_correlation(result.sources, sources) > 0.9
    axes = PCA(3, svd_solver="arpack").fit(X.T).components_
    np.testing.assert_allclose(axes.T @ (axes @ result.mixing), result.mixing, atol=1e-3)


def test_the_estimator_takes_more_features_than_samples():
    assert AuxICA(5).fit_transform(noisy(5, 300, 200)[0].T).shape == (200, 5)


def test_rank_of_many_channels():
    with pytest.warns(xica.RankWarning, match="rank 3"):
        assert len(xica.auxica(noisy(3, 2000, 500, noise=0)[0] * 1e-13, 5).sources) == 3


@pytest.mark.parametrize(
    ("shape", "n_components", "message"),
    [
        ((300, 99), 5, "transposed"),
        ((300, 200), None, "transposed"),
        ((300, 200), "auto", "transposed"),
        ((1025, 2000), None, "limit is 1024.*whole n_components"),
        ((5000, 6000), 0.9, "limit is 4096"),
        ((100_001, 200), 5, "limit is 100000"),
        ((2000, 3000), 1025, "limit of 1024"),
        ((3, 100), "all", "n_components"),
    ],
)
def test_limits_are_explained(shape, n_components, message):
    with pytest.raises(ValueError, match=message):
        xica.auxica(np.broadcast_to(1.0, shape), n_components)
