"""Recorders that start at other times, and whose clocks drift."""

import numpy as np
import pytest

import xica
from tests.support.audio import RATE, mix, responses, scene, skewed, total, voices, worst_snr
from xica._core.backends import to_numpy
from xica.audio.clocks import synchronised
from xica.audio.recording import InMemory


def clocks(*parts):
    return np.array(synchronised([InMemory(part, RATE) for part in parts], 0).clocks) * [1, 1e6]


@pytest.mark.parametrize(("offset_s", "ppm"), [pytest.param(0.5, 0, marks=pytest.mark.slow), (-1.2, -200)])
def test_offset_and_drift_are_undone(convert, offset_s, ppm):
    audio, images = scene(seconds=8, n_microphones=4)
    audio[2:] = skewed(audio[2:], offset_s, ppm)
    result = xica.separate(convert(audio), RATE)
    np.testing.assert_allclose(to_numpy(result.offset_s), [0, 0, offset_s, offset_s], atol=0.003)
    np.testing.assert_allclose(to_numpy(result.drift_ppm), [0, 0, ppm, ppm], atol=1)
    assert len(to_numpy(result.sources)) == 2
    assert worst_snr(to_numpy(result.sources), images[:, 0]) > 17
    np.testing.assert_allclose(total(result), audio[0], atol=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_random_clocks_are_found(seed):
    rng = np.random.default_rng(seed)
    dry = voices(rng, rng.integers(1, 4), 12)
    audio, _ = mix(dry, responses(rng, len(dry), 3, 2000, 0.04), noise=0.1)
    true = np.c_[rng.uniform(-4, 60, 2), rng.uniform(-200, 200, 2)]
    others = (skewed(audio[k + 1, None], *true[k], n_samples=int((true[k, 0] + 12) * RATE)) for k in (0, 1))
    assert np.all(abs(clocks(audio[:1], *others)[1:] - true) < [0.003, 2])


@pytest.mark.slow
def test_drift_holds_to_a_fraction_of_a_sample_over_ten_minutes():
    audio, _ = scene(seconds=600)
    assert clocks(audio[:1], skewed(audio[1:], 7, 123.456))[1, 1] == pytest.approx(123.456, abs=0.02)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: x,
        lambda x: np.tile(x[:, :RATE], 8),
        lambda x: np.stack([x[0], x[1, ::-1]]),
        lambda x: x * [[1], [0]],
    ],
    ids=["plain", "loop", "unrelated", "dead"],
)
def test_a_synchronous_array_is_left_untouched(spoil):
    assert not clocks(spoil(scene().audio)).any()


def test_a_talker_who_walks_is_not_drift():
    rng = np.random.default_rng(0)
    [dry], rooms = voices(rng, 1, 8), responses(rng, 16, 2, 2000, 0.05)
    rooms[..., :8] = 0
    turns = np.arange(len(dry)) * 16 // len(dry) == np.arange(16)[:, None]
    direct = 0.02 * np.vstack([dry, *skewed(dry[None], ppm=40)])
    assert not clocks(direct + mix(dry * turns, rooms).audio).any()


@pytest.mark.parametrize("seed", range(4))
def test_talkers_who_take_turns_are_not_drift(seed):
    rng = np.random.default_rng(seed)
    turns = np.arange(12 * RATE) // (6 * RATE) == np.arange(2)[:, None]
    assert not clocks(mix(voices(rng, 2, 12) * turns, responses(rng, 2, 3, echo=0.02)).audio).any()


def test_it_can_be_turned_off():
    audio, _ = scene(n_microphones=4)
    audio[2:] = skewed(audio[2:], 0.5)
    assert not xica.separate(audio, RATE, synchronise=False).offset_s.any()


@pytest.mark.parametrize("reference", [0, 2])
def test_files_of_other_lengths_and_rates(tmp_path, reference):
    soundfile = pytest.importorskip("soundfile")
    rng = np.random.default_rng(0)
    audio, images = mix(voices(rng, 2, 12), responses(rng, 2, 4), noise=0.1)
    late = {"offset_s": -3, "ppm": 30, "rate": 11_025, "n_samples": 6 * 11_025}
    soundfile.write(tmp_path / "a.wav", audio[:2].T, RATE, "FLOAT")
    soundfile.write(tmp_path / "b.wav", skewed(audio[2:], **late).T, 11_025, "FLOAT")
    result = xica.separate([tmp_path / "a.wav", tmp_path / "b.wav"], reference=reference)
    talkers = skewed(images[:, 2], **late) if reference else images[:, 0]
    assert (result.sample_rate, result.sources.shape) == (11_025 if reference else RATE, talkers.shape)
    assert result.offset_s[2] - result.offset_s[0] == pytest.approx(-3, abs=0.003)
    for part in np.array_split(np.arange(talkers.shape[1]), 4):  # The first and last lack a recorder.
        assert worst_snr(result.sources[:, part], talkers[:, part]) > 8
