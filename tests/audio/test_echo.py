import numpy as np
import pytest

import xica
from tests.support.audio import RATE, mix, responses, total, voices, worst_snr
from xica._core.backends import to_numpy


def hall(count, n_microphones, seconds):
    """The recording, and the talkers with their first 50 ms of echo."""
    rng = np.random.default_rng(0)
    dry, taps = voices(rng, count, seconds), responses(rng, count, n_microphones, 2400, 0.1)
    return mix(dry, taps).audio, mix(dry, taps[..., :400]).images[:, 0]


def spectra(n_microphones=3):
    return xica.stft(hall(1, n_microphones, 4)[0], RATE, window_ms=64)[::8]


@pytest.mark.parametrize(("taps", "delay", "n_iter"), [(10, 3, 3), (4, 1, 1)])
def test_wpe_matches_nara_wpe(convert, taps, delay, n_iter):
    expected = pytest.importorskip("nara_wpe.wpe").wpe((X := spectra()).astype(complex), taps, delay, n_iter)
    found = xica.wpe(given := convert(X), taps, delay, n_iter=n_iter)
    assert (type(found), found.dtype, found.device) == (type(given), given.dtype, given.device)
    assert np.linalg.norm(to_numpy(found) - expected) < 1e-4 * np.linalg.norm(expected)


def test_each_recording_of_a_batch_is_its_own_at_any_level():
    X, levels = spectra(), np.float32([1e-25, 1, 1e25])[:, None, None, None]
    np.testing.assert_allclose(xica.wpe(levels * X) / levels, [xica.wpe(X)] * 3, atol=1e-3 * abs(X).max())


def test_dead_and_copied_channels_and_silence():
    X = spectra(2)
    found = xica.wpe(np.concatenate([X, X, 0 * X], axis=1), taps=5)
    np.testing.assert_allclose(found[:, :2], xica.wpe(X, taps=5), atol=1e-2 * abs(X).max())
    assert not found[:, 4:].any()
    assert not xica.wpe(0 * X).any()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (abs, {}, "must be complex"),
        (lambda X: X[..., :30], {}, "fewer taps"),
        (lambda X: X * np.nan, {}, "NaN"),
        (lambda X: X, {"delay": 0}, "delay must be"),
        (lambda X: X, {"taps": 10**6}, "taps must be"),
    ],
)
def test_mistakes_are_named(change, options, message):
    with pytest.raises(ValueError, match=message):
        xica.wpe(change(spectra()), **options)


@pytest.mark.parametrize("seconds", [5, pytest.param(32, marks=pytest.mark.slow)])
def test_the_echo_goes_to_the_residual(convert, seconds):
    audio, early = hall(2, 3, seconds)
    wet, dry = xica.separate(audio, RATE), xica.separate(convert(audio), RATE, dereverberate=True)
    assert worst_snr(to_numpy(dry.sources), early) > worst_snr(wet.sources, early) + 3
    np.testing.assert_allclose(total(dry), audio[0], atol=1e-6)
