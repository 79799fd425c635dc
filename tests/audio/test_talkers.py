"""The count, the residual, and what must not be taken for a talker."""

import numpy as np
import pytest

import xica
from tests.support.audio import RATE, improvement, mix, recorded, responses, scene, total, voices, worst_snr
from xica._core.backends import to_numpy


def noisy(seed, count, n_microphones, seconds=6):
    """With a steady noise from one place, 5 dB below the talkers."""
    rng = np.random.default_rng(seed)
    dry = voices(rng, count, seconds)
    noise = 0.56 * dry.sum(axis=0).std() * rng.standard_normal(dry.shape[1])
    audio, images = mix(np.vstack([dry, noise]), responses(rng, count + 1, n_microphones), noise=0.03)
    return audio, images[:count, 0]


@pytest.mark.parametrize(
    ("seed", "count", "n_microphones"), [(1, 1, 2), (2, 1, 4), (3, 2, 3), (4, 2, 4), (5, 3, 4)]
)
def test_talkers_are_counted_and_noise_is_left_over(seed, count, n_microphones):
    audio, talkers = noisy(seed, count, n_microphones)
    result = xica.separate(audio, RATE)
    assert len(result.sources) == count
    assert worst_snr(result.sources, talkers) > 9
    assert worst_snr(result.residual[None], (audio[0] - talkers.sum(axis=0))[None]) > 6
    np.testing.assert_array_equal(xica.separate(audio, RATE, n_sources=count).sources, result.sources)


@pytest.mark.parametrize("n_sources", [1, 3, 4, 5])
def test_a_wrong_count_loses_nothing(n_sources):
    audio, _ = noisy(0, 2, 4, seconds=3)
    result = xica.separate(audio, RATE, n_sources=n_sources)
    assert len(result.sources) == n_sources
    assert np.all(np.diff(np.sum(result.sources**2, axis=1)) <= 0)
    np.testing.assert_allclose(total(result), audio[0], atol=1e-6)


def test_talkers_beyond_those_asked_for_go_to_the_residual():
    images = scene(n_microphones=3).images * np.array([1, 0.6])[:, None, None]
    result = xica.separate(images.sum(axis=0), RATE, n_sources=1)
    assert worst_snr(np.vstack([result.sources, result.residual]), images[:, 0]) > 14


@pytest.mark.slow
def test_one_real_talker_on_eight_microphones(data_dir):
    result = xica.separate(data_dir / "scenes/meeting1_mics8.flac")
    assert len(result.sources) == 1
    assert np.sum(result.sources**2) > 9 * np.sum(result.residual**2)  # That is mostly rumble.


@pytest.mark.parametrize(("start", "level"), [(80_000, 0.9), (30_000, 0.2)])
def test_a_tap_spoils_only_its_own_second(data_dir, start, level):
    audio, references = recorded(data_dir, "office2")
    gain = 0.02 / audio.std()
    tapped, rest = gain * audio, np.r_[: start - 8000, start + 8000 : audio.shape[1]]
    tapped[1, start : start + 160] += level * np.random.default_rng(0).uniform(-1, 1, 160)
    clean, spoilt = (
        improvement(xica.separate(x, 16_000).sources[:, rest], references[:, rest], audio[0, rest])
        for x in (audio, tapped)
    )
    assert spoilt > clean - 1


@pytest.mark.parametrize("gains", [(1, 0), (1, 1), (0.9, 0.3)], ids=["dead", "dithered", "panned"])
def test_one_bit_of_noise_is_no_second_talker(gains):
    voice = scene(1, n_microphones=2).audio[0]
    dither = np.random.default_rng(0).triangular(-1, 0, 1, (2, len(voice)))
    audio = np.round(np.outer(gains, 600 / voice.std() * voice) + dither).astype("int16")
    with pytest.warns(xica.RankWarning, match="Only 1 of the 2"):
        sources = xica.separate(audio, RATE).sources
    assert len(sources) == 1
    assert worst_snr(sources, audio[:1].astype(float)) > 30


@pytest.mark.parametrize("kind", ["tones", "noises"])
@pytest.mark.parametrize("seconds", [3, 10])
def test_steady_sound_is_left_in_the_residual(kind, seconds):
    rng, time = np.random.default_rng(0), np.arange(seconds * RATE) / RATE
    dry = (
        np.sin(2 * np.pi * np.outer([440, 1250], time))
        if kind == "tones"
        else rng.normal(size=(2, len(time)))
    )
    audio, _ = mix(dry, responses(rng, 2, 2, 1200, 0.05), noise=0.01)
    with pytest.warns(xica.IdentifiabilityWarning, match="only steady sound"):
        result = xica.separate(audio, RATE)
    assert result.sources.shape == (0, len(time))
    np.testing.assert_array_equal(result.residual, audio[0])


def test_more_talkers_than_microphones(run):
    audio, images = scene(3, n_microphones=2)
    result = xica.separate(run.convert(audio), RATE, n_sources=3, kernels=run.kernels)
    assert improvement(to_numpy(result.sources), images[:, 0], audio[0]) > 8
    np.testing.assert_allclose(total(result), audio[0], atol=1e-6)
