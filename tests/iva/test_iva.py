import numpy as np
import pytest

import xica
from tests.conftest import PATHS
from tests.support.audio import RATE, improvement, recorded, scene, worst_snr
from tests.support.checks import RULES, assert_same_rows, minimiser
from xica._core.backends import to_numpy

MODELS = {
    "laplace": xica.auxiva,
    "gauss": lambda X, *args, **options: xica.auxiva(X, *args, model="gauss", **options),
    "ilrma": xica.ilrma,
}
each_model = pytest.mark.parametrize("separate", MODELS.values(), ids=MODELS)


def spectra(count=2, seconds=4, window_ms=64, **options):
    audio, images = scene(count, seconds, **options)
    return xica.stft(audio, RATE, window_ms=window_ms), images[:, 0]


def project(X, W, weights):
    """Iterative projection as published, with weights of shape (bins or 1, sources, frames)."""
    for k in range(W.shape[1]):
        V = (X * weights[:, k, None]) @ X.conj().mT / X.shape[-1]
        w = np.linalg.inv(W @ V)[..., k : k + 1]
        W[:, k] = (w / np.sqrt(w.conj().mT @ V @ w))[..., 0].conj()


def literal_auxiva(X, exponent, n_iter):
    W = np.tile(np.eye(X.shape[1], dtype=complex), (len(X), 1, 1)) / np.sqrt(np.mean(abs(X) ** 2, (0, 2)))
    for _ in range(n_iter):
        project(X, W, np.mean(abs(W @ X) ** 2, axis=0, keepdims=True) ** -exponent)
    return W


def literal_ilrma(X, start, n_iter):
    W, B, H = minimiser(start), start.bases.transpose(1, 0, 2), start.activations.transpose(1, 2, 0)
    for _ in range(n_iter):
        P = abs(W @ X).transpose(1, 0, 2) ** 2
        H = H * np.sqrt(B.mT @ (P / (B @ H) ** 2) / (B.mT @ (1 / (B @ H))))
        B = B * np.sqrt(P / (B @ H) ** 2 @ H.mT / (1 / (B @ H) @ H.mT))
        project(X, W, 1 / (B @ H).transpose(1, 0, 2))
    return W / np.sqrt(np.mean(abs(W @ X) ** 2, axis=-1, keepdims=True))


def noisy_batch():
    """Two recordings with no frame so quiet that a floor acts."""
    X = np.stack([spectra(3, 1, 8, seed=seed)[0][1:-1, :, 3:-3] for seed in (0, 1)]).astype(complex)
    return X + 0.2 * X.std() * np.random.default_rng(0).standard_normal(X.shape)


@pytest.mark.parametrize("run", [*PATHS, "emulated-fused"], indirect=True)
@pytest.mark.parametrize("model", MODELS)
def test_follows_the_published_updates(run, model):
    X = noisy_batch()[:, :9, :, :70]
    result = MODELS[model](run.convert(X), method="auxica1", max_iter=3, tol=0, kernels=run.kernels)
    assert (result.kernels, type(result.sources)) == (run.kernels, type(run.convert(X)))
    for x, W in zip(X, to_numpy(minimiser(result)), strict=True):
        if model == "ilrma":
            expected = literal_ilrma(x, xica.ilrma(x, max_iter=0, tol=0), 3)
        else:
            expected = literal_auxiva(x, {"laplace": 0.5, "gauss": 1}[model], 3)
        assert_same_rows(W, expected, 1e-3 if model == "ilrma" else 1e-7)


@pytest.mark.parametrize(
    ("name", "model", "theirs"),
    [
        ("office2", "laplace", 6.276),
        ("office2", "gauss", 8.107),
        ("office4", "laplace", 1.550),
        ("live2", "gauss", 2.155),
    ],
)
def test_matches_pyroomacoustics(data_dir, name, model, theirs):
    """Its scores are from version 0.11.0: 20 iterations from the identity, in double precision."""
    audio, references = recorded(data_dir, name)
    result = xica.auxiva(
        xica.stft(audio.astype("f4"), 16000), model=model, method="auxica1", max_iter=20, tol=0
    )
    sources = xica.istft(result.project_back(), audio.shape[1])
    assert improvement(sources, references, audio[0]) == pytest.approx(theirs, abs=0.02)


@each_model
@pytest.mark.parametrize("method", RULES)
@pytest.mark.parametrize("kernels", ["fused", "reference"])
def test_objective_never_rises(separate, method, kernels):
    X, result, objectives = noisy_batch(), None, []
    for _ in range(8):
        result = separate(X, method=method, init=result, max_iter=1, tol=0, kernels=kernels)
        objectives.append(result.objective)
    assert (np.diff(objectives, axis=0) < 0).all()
    at_once = separate(X, method=method, max_iter=8, tol=0, kernels=kernels)
    np.testing.assert_allclose(result.objective, at_once.objective, atol=1e-8)


@pytest.mark.slow
@each_model
@pytest.mark.parametrize("method", RULES)
def test_nine_sources_fused_match_plain_array_code(separate, method):
    X = xica.datasets.mixture("sparse", 9, 150, n_trials=81, seed=0).signals.reshape(3, 27, 9, 150)
    fused, plain = (
        separate(X, method=method, max_iter=3, tol=0, kernels=name) for name in ("fused", "reference")
    )
    assert fused.kernels == "fused"
    np.testing.assert_allclose(fused.sources, plain.sources, atol=1e-7)
    np.testing.assert_allclose(fused.objective, plain.objective, atol=1e-9)


@each_model
@pytest.mark.parametrize("n_microphones", [2, 3])
def test_separates_by_default(separate, n_microphones):
    X, references = spectra(n_microphones=n_microphones)
    result = separate(X, 2)
    assert result.converged
    assert result.sources.dtype == result.mixing.dtype == "complex64"
    assert worst_snr(xica.istft(result.project_back(), references.shape[1]), references) > 10
    np.testing.assert_allclose(result.transform(X), result.sources, atol=1e-3)
    np.testing.assert_allclose(np.mean(abs(result.sources) ** 2, axis=-1), 1, rtol=1e-3)
    assert separate(X, init=result).n_iter == 0


@each_model
def test_recordings_of_a_batch_stop_on_their_own(separate):
    X = np.stack([spectra(seed=seed)[0] for seed in range(4)]).astype(complex)
    X[3] = xica.auxiva(X[3]).project_back()
    batch = separate(X.reshape(2, 2, *X.shape[1:]), tol=0.01)
    alone = [separate(x, tol=0.01) for x in X]
    assert batch.n_iter.ravel().tolist() == [result.n_iter for result in alone]
    assert len(np.unique(batch.n_iter)) > 1
    np.testing.assert_allclose(
        batch.sources.reshape(X.shape), [result.sources for result in alone], atol=1e-5
    )


@each_model
@pytest.mark.parametrize("level", [1e-13, 1e20])
def test_any_level(separate, level):
    X, _ = spectra()
    scaled, plain = (separate(x, max_iter=5, tol=0).sources for x in (X * level, X))
    assert np.mean(abs(scaled - plain) ** 2) < 1e-5


@each_model
def test_empty_bins_frames_and_bins_of_low_rank(separate, convert):
    X, references = spectra(seconds=6)
    X[230:], X[..., :3] = 0, 0
    X[100, 1] = 2 * X[100, 0]
    result = separate(convert(X), max_iter=30, tol=0)
    heard = to_numpy(result.project_back())
    np.testing.assert_allclose(heard.sum(axis=1), X[:, 0], atol=1e-4 * abs(X).max())
    assert to_numpy(result.rank)[[99, 100, 230]].tolist() == [2, 1, 0]
    assert worst_snr(xica.istft(heard, references.shape[1]), references) > 8


def test_dead_microphone():
    X, references = spectra()
    with pytest.warns(xica.RankWarning, match="rank 2"):
        result = xica.auxiva(np.insert(X, 1, 0, axis=1))
    assert result.status == xica.Status.RANK_DEFICIENT
    assert not result.sources[:, 2].any()
    assert worst_snr(xica.istft(result.project_back()[:, :2], references.shape[1]), references) > 10


@each_model
def test_more_channels_than_are_fused(separate):
    X, _ = spectra(17, 2, 2)
    early, late = (separate(X, max_iter=n, tol=0) for n in (1, 4))
    assert late.objective < early.objective
    np.testing.assert_allclose(late.inverse_transform(late.sources), X, atol=1e-4 * abs(X).max())


def test_own_contrast_and_start():
    X, _ = spectra()
    laplace = xica.Contrast(lambda xp, r: r, lambda xp, r: 1 / r)
    swapped = xica.auxiva(X, model=laplace, init=[[0, 1], [1, 0]])
    assert np.mean(abs(swapped.project_back()[:, ::-1] - xica.auxiva(X).project_back()) ** 2) < 1e-3 * X.var()


def test_says_when_it_has_not_converged():
    with pytest.warns(xica.ConvergenceWarning, match="2 iterations") as caught:
        assert xica.ilrma(spectra()[0], max_iter=2).status == xica.Status.MAX_ITER
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X: xica.auxiva(X[0]), "bins, channels, frames"),
        (lambda X: xica.auxiva(X.transpose(2, 0, 1)), "put the axes in that order"),
        (lambda X: xica.auxiva(X.transpose(1, 0, 2)), "put the axes in that order"),
        (lambda X: xica.auxiva(0 * X), "no signal"),
        (lambda X: xica.auxiva(X + np.where(np.arange(X.shape[-1]) == 7, np.nan, 0)), "NaN.*sample 7"),
        (lambda X: xica.auxiva(X, 3), "more than the 2 channels"),
        (lambda X: xica.auxiva(X, model="t"), "Unknown model"),
        (lambda X: xica.auxiva(X, init=np.ones((2, 2))), "singular"),
        (lambda X: xica.auxiva(X[1:], init=xica.auxiva(X)), "init is the result for"),
        (lambda X: xica.ilrma(X, n_bases=0), "n_bases"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(spectra()[0])


def test_real_channels_are_centred():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5, 3, 3)) @ (rng.normal(size=(5, 3, 2000)) * rng.exponential(size=(3, 2000)))
    shifted = X + 10 * rng.normal(size=(5, 3, 1))
    np.testing.assert_allclose(xica.auxiva(shifted).sources, xica.auxiva(X).sources, atol=1e-6)
