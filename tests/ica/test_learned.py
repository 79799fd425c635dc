"""The default call on sources that no fixed model suits."""

import numpy as np
import pytest
import scipy.signal
import scipy.stats

import xica
from benchmarks.distributions import draw, random_names
from tests.support.checks import minimiser, mixture, worst_correlation
from xica.metrics import amari_index, mutual_information_reduction

ignore_unclear = pytest.mark.filterwarnings("ignore::xica.IdentifiabilityWarning")


def mixed(sources, rng):
    sources = sources / sources.std(axis=-1, keepdims=True)
    mixing = rng.normal(size=(*sources.shape[:-1], sources.shape[-2]))
    return mixing @ sources, mixing


def filtered(rng, denominators, n_samples, n_trials):
    noise = rng.normal(size=(len(denominators), n_trials, n_samples + 2000))
    return np.stack([*map(scipy.signal.lfilter, [[1]] * len(noise), denominators, noise)], 1)[..., 2000:]


def lopsided(share):
    return lambda size, random_state: 5 * (random_state.random(size) < share) + random_state.normal(size=size)


def resonator(hertz):
    return [1, -2 * 0.995 * np.cos(2 * np.pi * hertz / 250), 0.995**2]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("n_sources", [2, 4, pytest.param(10, marks=pytest.mark.slow)])
def test_random_mixtures_of_twenty_distributions(n_sources):
    rng = np.random.default_rng(n_sources + 100)
    trials = [draw(rng, random_names(rng, n_sources), 5000) for _ in range(100)]
    sources, mixing = map(np.array, zip(*trials, strict=True))
    result = xica.auxica(mixing @ sources)
    assert np.mean(worst_correlation(result.sources, sources) > 0.97) >= 0.98
    assert result.rejected.mean() < 1e-5


@pytest.mark.parametrize(
    ("distribution", "n_samples", "most"),
    [
        (scipy.stats.skewnorm(4).rvs, 50_000, 0.025),
        (scipy.stats.gamma(8).rvs, 50_000, 0.025),
        (scipy.stats.rayleigh.rvs, 50_000, 0.025),
        (lopsided(0.2), 5000, 0.015),
        (lopsided(0.15), 5000, 0.015),
    ],
)
@pytest.mark.parametrize("method", ["auto", "auxica1"])
def test_skewed_and_lopsided_sources(distribution, n_samples, most, method):
    rng = np.random.default_rng(0)
    X, mixing = mixed(distribution(size=(200_000 // n_samples, 4, n_samples), random_state=rng), rng)
    assert amari_index(xica.auxica(X, method=method).demixing, mixing).max() < most * (1 + (method != "auto"))


@pytest.mark.parametrize(("kind", "least"), [("stationary", 28), ("sparse", 45), ("heavy_tailed", 41)])
def test_the_papers_sources_gain_from_their_own_densities(kind, least):
    trials = mixture(6, kind=kind, dtype="complex128", n_trials=200)
    result = xica.auxica(trials.signals)
    assert xica.metrics.snr(result.project_back(), trials.images()).mean() > least
    assert not result.rejected.any()


def test_the_objective_is_minus_the_log_likelihood(run):
    rng = np.random.default_rng(0)
    sources = np.stack([rng.logistic(size=50_000), rng.gamma(8, size=50_000), rng.laplace(size=50_000)])
    mixing = rng.normal(size=(3, 3))
    entropies = (
        scipy.stats.logistic.entropy() + scipy.stats.gamma(8).entropy() + scipy.stats.laplace.entropy()
    )
    result = run(mixing @ sources, history=True)
    assert result.objective == pytest.approx(entropies + np.linalg.slogdet(mixing)[1], abs=0.02)
    assert np.diff(result.history).max() < 1e-12
    np.testing.assert_allclose(minimiser(result), result._minimiser)


def test_coloured_gaussian_sources_are_separated_by_their_spectra(run):
    rng = np.random.default_rng(0)
    X, mixing = mixed(filtered(rng, [*map(resonator, (4, 8, 11, 20))], 10_000, 10), rng)
    result = run(X)
    assert amari_index(result.demixing, mixing).max() < 0.02
    assert result.identifiable.all()


@pytest.mark.parametrize("is_complex", [False, True])
def test_broad_spectra_beside_other_sources(is_complex):
    rng = np.random.default_rng(1)
    poles = [0.8j, -0.8j, 0.3] if is_complex else [0.9, 0.4, -0.5]
    gaussian = filtered(rng, [[1, -pole] for pole in poles], 8000, 6)
    if is_complex:
        gaussian = gaussian + 1j * filtered(rng, [[1, -pole] for pole in poles], 8000, 6)
    other = xica.datasets.sources("stationary", (6, 1, 8000), dtype=gaussian.dtype, seed=rng)
    X, mixing = mixed(np.concatenate([gaussian, other], axis=1), rng)
    assert amari_index(xica.auxica(X).demixing, mixing).max() < 0.03


@ignore_unclear
@pytest.mark.parametrize("contrast", ["auto", "logcosh"])
@pytest.mark.parametrize("denominator", [[1], [1, -0.95], resonator(8)])
@pytest.mark.parametrize(
    ("n_trials", "n_channels", "n_samples"), [(60, 2, 3000), (40, 4, 5000), (1, 32, 20_000)]
)
def test_noise_is_not_identifiable(contrast, denominator, n_trials, n_channels, n_samples):
    X = filtered(np.random.default_rng(0), [denominator] * n_channels, n_samples, n_trials)
    assert np.mean(xica.auxica(X, contrast=contrast).identifiable.sum(axis=-1) > 1) <= 0.05


@ignore_unclear
def test_ten_sources_are_found_among_fourteen_gaussian_ones():
    rng = np.random.default_rng(0)
    sources = np.vstack([rng.laplace(size=(10, 10_000)), rng.normal(size=(14, 10_000))])
    result = xica.auxica(mixed(sources, rng)[0])
    assert result.identifiable.sum() == 10
    assert worst_correlation(result.sources[result.identifiable], sources[:10]) > 0.99


def test_a_contrast_without_a_minimum_is_refused():
    bell = xica.Contrast(lambda xp, r: -xp.exp(-(r**2) / 2), lambda xp, r: xp.exp(-(r**2) / 2))
    with pytest.raises(ValueError, match="no minimum"):
        xica.auxica(mixture().signals, contrast=bell)


def test_mutual_information_reduction_of_gaussian_channels(convert):
    X = np.array([[1, 0], [0.8, 0.6]]) @ np.random.default_rng(0).normal(size=(2, 100_000))
    demixing = np.array([[3.0, 0], [-0.8, 1]])
    found = mutual_information_reduction(convert(demixing), convert(X))
    assert float(found) == pytest.approx(-np.log2(1 - 0.8**2) / 2, abs=0.01)


@pytest.mark.parametrize("levels", [[-1, 1], [0, 0, 1], [-3, -1, 1, 3]])
@pytest.mark.slow
def test_several_discrete_sources_of_one_kind(run, levels):
    rng = np.random.default_rng(0)
    sources = rng.choice(levels, (20, 6, 5000))
    assert worst_correlation(run(mixed(sources, rng)[0]).sources, sources).min() > 0.99


def test_discrete_sources_with_a_gaussians_first_five_moments():
    rng = np.random.default_rng(0)
    sources = rng.choice([-1.0, 0.0, 1.0], p=[1 / 6, 2 / 3, 1 / 6], size=(20, 6, 5000))
    result = xica.auxica(rng.normal(size=(20, 6, 6)) @ sources)
    assert worst_correlation(result.sources, sources).min() > 0.99


def test_many_sources_whose_mixtures_look_gaussian():
    trial = xica.datasets.mixture("stationary", 100, 9000, dtype="float32", seed=0)
    result = xica.auxica(trial.signals)
    assert result.identifiable.all()
    assert worst_correlation(result.sources, trial.sources) > 0.97
