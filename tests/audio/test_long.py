"""Recordings of several blocks."""

import tracemalloc

import numpy as np
import pytest

import xica
from tests.support.audio import RATE, matched, mix, responses, scene, total, voices
from xica._core.backends import to_numpy
from xica.cli import main

BLOCK = 20 * RATE


def by_block(sources, references):
    cuts = range(BLOCK, sources.shape[-1], BLOCK)
    return zip(np.split(sources, cuts, axis=1), np.split(references, cuts, axis=1), strict=True)


def test_talkers_who_take_turns_keep_their_outputs():
    rng = np.random.default_rng(0)
    turn = np.arange(6 * BLOCK) // BLOCK % 3
    audio, images = mix(voices(rng, 3, 120) * (turn == np.arange(3)[:, None]), responses(rng, 3, 3))
    sources = xica.separate(audio, RATE).sources
    outputs = [np.argmax(part.std(axis=1)) for part, _ in by_block(sources, images[:, 0])]
    assert sorted(outputs[:3]) == [0, 1, 2]
    assert outputs[3:] == outputs[:3]
    assert matched(sources, images[:, 0])[1].min() > 12


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_a_talker_who_moves_is_followed(convert, seed):
    rng = np.random.default_rng(seed)
    dry, has_moved = voices(rng, 2, 80), np.arange(4 * BLOCK) >= 2 * BLOCK
    audio, images = mix(np.stack([dry[0], dry[1] * ~has_moved, dry[1] * has_moved]), responses(rng, 3, 2))
    references = np.stack([images[0, 0], images[1:, 0].sum(axis=0)])
    result = xica.separate(convert(audio), RATE, window_ms=256)
    sources = to_numpy(result.sources)
    orders, snrs = zip(*(matched(*pair) for pair in by_block(sources, references)), strict=True)
    assert len(set(map(tuple, orders))) == 1
    assert np.min(snrs) > 12
    np.testing.assert_allclose(total(result), audio[0], atol=1e-5)


@pytest.mark.slow
def test_a_moment_of_speech_in_long_silence():
    audio, images = (np.insert(x, [0] * 50 * BLOCK, 0, axis=-1) for x in scene(seconds=8))
    assert matched(xica.separate(audio, RATE).sources, images[:, 0])[1].min() > 10


@pytest.mark.slow
def test_memory_of_the_command_does_not_grow(tmp_path):
    soundfile = pytest.importorskip("soundfile")
    audio, peaks = scene(seconds=20).audio, []
    for repeats in (2, 10, 30):
        soundfile.write(tmp_path / "in.wav", np.tile(audio, repeats).T, RATE)
        tracemalloc.start()
        main(["separate", str(tmp_path / "in.wav"), "-o", str(tmp_path), "--force"])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.02 * peaks[1]
