import numpy as np
import pytest
import scipy.fft
import scipy.signal

from tests.support.lessons import melody_takes
from xica._core.backends import to_numpy
from xica.concepts import speech_features

RATE = 11_025
WORD, OTHER_WORD = melody_takes("red")[0], melody_takes("blue")[0]


def noise(n_samples, seed=0):
    """Its colour drifts, so that each frame has another cepstrum."""
    white = np.random.default_rng(seed).normal(size=n_samples + 1)
    return white[1:] + np.linspace(-0.9, 0.9, n_samples) * white[:-1]


def cepstra_by_scipy(wave):
    """All frames at 16 kHz, from SciPy's spectrogram and cosine transform, and HTK's mel scale."""
    emphasised = scipy.signal.lfilter([1, -0.97], 1, wave - wave.mean())
    hertz, _, power = scipy.signal.spectrogram(emphasised, 16_000, np.hamming(400), 400, 240, 512, False)
    mel = 2595 * np.log10(1 + hertz / 700)
    edges = np.linspace(0, mel[-1], 26)
    bands = np.array([np.interp(mel, edges[i : i + 3], [0, 1, 0]) for i in range(24)]) @ power
    return scipy.fft.dct(np.log(bands / bands.max() + 1e-6), axis=0, norm="ortho")[1:13].T


def test_picked_and_averaged_frames_match_scipy(convert):
    waves = [noise(400 + 160 * (n_frames - 1), n_frames) for n_frames in (28, 10, 30)]
    given = [convert(wave) for wave in waves]
    picked, averaged = (speech_features(given, 16_000, average=average) for average in (False, True))
    assert (type(picked), picked.device) == (type(given[0]), given[0].device)
    long, exact, threefold = map(cepstra_by_scipy, waves)
    np.testing.assert_allclose(to_numpy(picked)[:2], [long[::3].ravel(), exact.ravel()], atol=2e-3)
    np.testing.assert_allclose(to_numpy(averaged)[2], threefold.reshape(10, 3, 12).mean(1).ravel(), atol=2e-3)


@pytest.mark.parametrize(
    "change",
    [
        lambda wave: 1e-20 * wave,
        lambda wave: (1e20 * wave).astype(np.float32),
        lambda wave: (30_000 * wave).astype(np.int16),
        lambda wave: wave + 100,
        lambda wave: np.pad(wave, 110 * 50),
        list,
    ],
)
@pytest.mark.parametrize("average", [False, True])
def test_level_offset_and_silence_do_not_matter(change, average):
    word, changed, other = speech_features([WORD, change(WORD), OTHER_WORD], RATE, average=average)
    assert np.linalg.norm(changed - word) < 0.15 * np.linalg.norm(other - word)


@pytest.mark.parametrize("place", [0, 1, 2500, -1])
def test_a_lone_click_has_finite_features(place):
    click = np.zeros(5000)
    click[place] = 1
    assert np.isfinite([speech_features([click], RATE, average=average) for average in (False, True)]).all()


def test_files_may_differ_in_rate_and_channels(tmp_path):
    soundfile = pytest.importorskip("soundfile")
    soundfile.write(tmp_path / "low.wav", WORD, RATE)
    high = scipy.signal.resample(WORD, 4 * len(WORD))
    soundfile.write(tmp_path / "high.flac", np.c_[0 * high, high], 4 * RATE)
    low, high, other = speech_features([tmp_path / "low.wav", str(tmp_path / "high.flac"), OTHER_WORD], RATE)
    assert np.linalg.norm(high - low) < 0.1 * np.linalg.norm(other - low)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (np.zeros(5000), "is silent"),
        (np.full(5000, 0.3, np.float32), "is silent"),
        (WORD[:300], "is too short: it lasts 27 ms"),
        ([], "is too short"),
        (np.r_[WORD, np.nan], "holds NaN"),
        (np.r_[np.inf, WORD], "holds NaN or an infinity"),
        (np.c_[WORD, WORD], "has shape .* stereo"),
        (np.ones(31 * RATE), "is over the limit of 30 s"),
    ],
)
def test_bad_recording_is_named(bad, message):
    with pytest.raises(ValueError, match=rf"utterances\[2\] {message}"):
        speech_features([WORD, WORD, bad, OTHER_WORD], RATE)


@pytest.mark.parametrize("rate", [None, 16, 0.5, "16000"])
def test_arrays_need_a_real_sample_rate(rate):
    with pytest.raises(ValueError, match="sample_rate must be"):
        speech_features([WORD], rate)


@pytest.mark.parametrize("utterances", ["word.wav", None, [WORD + 1j], [["red"]]])
def test_other_types_are_refused(utterances):
    with pytest.raises(TypeError, match="utterances must"):
        speech_features(utterances, RATE)


@pytest.mark.parametrize("content", [None, b"", b"RIFF but no more"])
def test_unreadable_file_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "bad.wav").write_bytes(content)
    with pytest.raises((OSError, ValueError), match=r"bad\.wav (as audio|is not a file)"):
        speech_features([tmp_path / "bad.wav"])
