import numpy as np
import pytest

import xica
from tests.support.audio import RATE, improvement, scene
from xica._core.backends import to_numpy


def spectra(n_microphones=2):
    return xica.stft(scene(3, 3, n_microphones).audio, RATE, window_ms=64)[4::16]


@pytest.mark.parametrize(("dtype", "error"), [("complex128", 1e-7), ("complex64", 5e-3)])
def test_it_matches_ssspy_from_the_same_start(run, dtype, error):
    X = spectra(3).astype(complex)
    peer = pytest.importorskip("ssspy.bss.cacgmm").CACGMM(3, permutation_alignment=False, record_loss=False)
    states = []
    for n_iter in (0, 10):
        peer.rng = np.random.default_rng(0)
        peer(X.swapaxes(0, 1), n_iter=n_iter)
        states.append([array.swapaxes(0, 1) for array in (peer.mixing, peer.covariance, peer.posterior)])
    found = xica.cacgmm(run.convert(X.astype(dtype)), 3, init=states[0][:2], n_iter=10, kernels=run.kernels)
    assert to_numpy(found.covariances).dtype == dtype
    for array, expected in zip((found.weights, found.covariances, found.masks), states[1], strict=True):
        assert np.linalg.norm(to_numpy(array) - expected) < error * np.linalg.norm(expected)


def test_aligned_masks_separate_three_talkers_on_two_microphones(convert):
    audio, images = scene(3, n_microphones=2)
    X = xica.stft(audio, RATE, window_ms=64)
    masks = to_numpy(xica.cacgmm(convert(X), 3, sample_rate=RATE).masks)
    assert improvement(xica.istft(masks * X[:, :1], audio.shape[1]), images[:, 0], audio[0]) > 6


def test_a_result_can_be_continued():
    X = spectra().astype(complex)
    start = xica.cacgmm(X, 3, n_iter=2)
    in_two = xica.cacgmm(X, 3, init=xica.cacgmm(X, 3, init=start, n_iter=3), n_iter=4)
    np.testing.assert_allclose(in_two.masks, xica.cacgmm(X, 3, init=start, n_iter=7).masks, atol=1e-8)


def test_extrapolation_reaches_the_limit_of_plain_steps_sooner(convert):
    X = spectra().astype(complex)
    start = xica.cacgmm(X, 3, n_iter=30)
    limit = xica.cacgmm(X, 3, init=start, n_iter=3000).masks
    plain, fast = (
        to_numpy(xica.cacgmm(convert(X), 3, init=start, n_iter=45, tol=tol, kernels="reference").masks)
        for tol in (0, 1e-6)
    )
    assert np.median(abs(fast - limit).mean(axis=(1, 2))) < 0.1 * np.median(
        abs(plain - limit).mean(axis=(1, 2))
    )


def test_each_recording_of_a_batch_is_its_own_at_any_level():
    X, levels = spectra(), np.float32([2.0**-80, 1, 2.0**80])[:, None, None, None]
    np.testing.assert_allclose(xica.cacgmm(levels * X, 3).masks, [xica.cacgmm(X, 3).masks] * 3, atol=1e-2)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda X: X * np.float32([[1], [0]]),
        lambda X: X[:, [0, 0]],
        lambda X: 0 * X,
        lambda X: X * (abs(X[:1, :1]) > 0.05),
    ],
    ids=["dead", "copy", "silence", "gaps"],
)
@pytest.mark.parametrize("kernels", ["fused", "reference"])
def test_degenerate_input_gives_masks(spoil, kernels):
    np.testing.assert_allclose(
        xica.cacgmm(spoil(spectra()), 3, kernels=kernels).masks.sum(axis=1), 1, atol=1e-5
    )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (abs, {}, "must be complex"),
        (lambda X: X[:, :1], {}, "EM needs 2 to 64 channels"),
        (lambda X: X.mT, {}, "bins, channels, frames"),
        (lambda X: X, {"tol": -1}, "tol must be"),
        (lambda X: X, {"n_sources": 0}, "n_sources must be"),
        (lambda X: X, {"init": (np.ones(2), np.eye(2))}, "init must hold"),
        (lambda X: X, {"init": (np.ones(3), -np.eye(2))}, "positive definite"),
    ],
)
def test_mistakes_are_named(change, options, message):
    with pytest.raises(ValueError, match=message):
        xica.cacgmm(change(spectra()), **{"n_sources": 3} | options)
