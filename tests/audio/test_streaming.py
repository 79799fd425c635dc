import numpy as np
import pytest
import scipy.signal

import xica
from tests.support.audio import RATE, improvement, matched, mix, recorded, responses, scene, voices, worst_snr
from xica._core.backends import to_numpy
from xica.audio.online import OnlineIVA


def streamed(audio, rate=RATE, cuts=(), convert=np.asarray, **options):
    separator = xica.StreamSeparator(len(audio), rate, **options)
    blocks = np.split(audio, cuts or [0], axis=1)
    outputs = [to_numpy(separator.process(convert(block))) for block in blocks]
    assert [output.shape for output in outputs] == [(separator.n_sources, block.shape[1]) for block in blocks]
    return np.concatenate([*outputs, to_numpy(separator.flush())], axis=1)[:, separator.latency :]


@pytest.mark.parametrize(("name", "least"), [("office2", 15), ("live2", 15), ("office4", 8)])
def test_looped_scenes(data_dir, name, least):
    audio, references = recorded(data_dir, name)
    assert improvement(streamed(np.tile(audio, 3), 16000)[:, -160_000:], references, audio[0]) > least


@pytest.mark.parametrize(("stays", "leaves", "reaches"), [(1, 2, 9), (2, 1, 5), (6, 2, 9)])
def test_recovers_within_15_seconds_of_a_move(data_dir, stays, leaves, reaches):
    soundfile = pytest.importorskip("soundfile")
    dry = np.stack(
        [soundfile.read(data_dir / f"speech/sisec_{name}1.flac")[0] for name in ("female", "male")]
    )
    rooms = {
        n: soundfile.read(data_dir / f"rooms/office_position{n}.wav")[0].T[[6, 8]]
        for n in (stays, leaves, reaches)
    }
    before, after = (mix(dry, np.stack([rooms[stays], rooms[n]]), noise=0.01) for n in (leaves, reaches))
    parts = (
        np.hstack([before.audio, before.audio[:, :80_000], after.audio[:, 80_000:], after.audio]),
        np.tile(after.audio, 3),
    )
    moved, still = (
        improvement(streamed(audio, 16000)[:, -80_000:], after.images[:, 0, 80_000:], after.audio[0, 80_000:])
        for audio in parts
    )
    assert moved > still - 2


def test_on_every_kind_of_array(run):
    audio, images = scene(seconds=10)
    sources = streamed(audio, convert=run.convert, kernels=run.kernels, window_ms=128, reference=1)
    assert worst_snr(sources[:, -24_000:], images[:, 1, -24_000:]) > 12
    np.testing.assert_allclose(sources.sum(axis=0), audio[1], atol=1e-5)


def test_block_sizes_do_not_matter():
    audio = scene().audio
    cuts = np.cumsum(np.random.default_rng(0).choice([0, 1, 7, 511, 512, 3000], 60)).tolist()
    assert worst_snr(streamed(audio, cuts=cuts), streamed(audio)) > 60


def test_silence_changes_nothing_and_talkers_keep_their_outputs():
    audio, images = (np.insert(x, [96_000] * 400_000, 0, axis=-1) for x in scene(seconds=16))
    sources = streamed(audio)
    before, after = (
        matched(sources[:, s], images[:, 0, s]) for s in (slice(64_000, 96_000), slice(-32_000, None))
    )
    assert before[0].tolist() == after[0].tolist()
    assert after[1].min() > 12


def test_talkers_who_take_long_turns_keep_their_outputs():
    rng, turn = np.random.default_rng(0), 10 * RATE
    speaker = np.arange(6 * turn) // turn % 3
    audio, images = mix(
        voices(rng, 3, 60) * (speaker == np.arange(3)[:, None]), responses(rng, 3, 4), noise=0.01
    )
    sources = streamed(audio, n_sources=3)
    outputs = [np.argmax(part[:, turn // 2 :].std(axis=1)) for part in np.split(sources, 6, axis=1)]
    assert sorted(outputs[:3]) == [0, 1, 2]
    assert outputs[3:] == outputs[:3]
    assert worst_snr(sources[:, 3 * turn :], images[:, 0, 3 * turn :]) > 10


def test_no_small_block_does_much_of_a_look_back(monkeypatch):
    looking_back, counts = OnlineIVA._looking_back, []

    def counted(*arguments):
        for _ in looking_back(*arguments):
            counts[-1] += 1
            yield

    monkeypatch.setattr(OnlineIVA, "_looking_back", counted)
    separator = xica.StreamSeparator(4, 16_000)
    for block in np.split(scene(4, seconds=14).audio, 700, axis=1):
        counts.append(0)
        separator.process(block)
    assert sum(counts) > 100
    assert max(counts) == 1


def test_an_offset_does_no_harm():
    audio, images = scene(seconds=16)
    tail = streamed(audio + np.float32([[0.3], [-0.1]]))[:, -32_000:-8000]
    assert worst_snr(tail - 0.15, images[:, 0, -32_000:-8000]) > 12


@pytest.mark.parametrize("level", [1e-25, 1e25])
def test_any_level(level):
    audio, images = scene(seconds=12)
    assert worst_snr(streamed(audio * level)[:, -24_000:] / level, images[:, 0, -24_000:]) > 12


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: x * [[1], [0]],
        lambda x: x[[0, 0]],
        np.ones_like,
        lambda x: scipy.signal.sosfilt(scipy.signal.butter(20, 0.1, output="sos"), x),
    ],
    ids=["dead", "dual mono", "constant", "band-limited"],
)
def test_recovers_from_minutes_of_degenerate_input(spoil):
    audio, images = scene(seconds=16)
    audio = np.hstack([np.tile(spoil(audio), 8), audio]).astype("float32")
    sources = streamed(audio, window_ms=128)
    np.testing.assert_allclose(sources.sum(axis=0), audio[0], atol=1e-3)
    assert worst_snr(sources[:, -24_000:], images[:, 0, -24_000:]) > 12


def test_a_refused_block_changes_nothing():
    audio = scene(seconds=2).audio
    separator = xica.StreamSeparator(2, RATE)
    first = separator.process(audio[:, :5000])
    for block, message in ((np.full((2, 9), np.nan), "NaN"), (audio.T, r"block\.T")):
        with pytest.raises(ValueError, match=message):
            separator.process(block)
    whole = xica.StreamSeparator(2, RATE).process(audio)
    np.testing.assert_allclose(np.hstack([first, separator.process(audio[:, 5000:])]), whole, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_microphones": 1}, "from 2 to 8"),
        ({"memory_s": 0.1}, "too short"),
        ({"reference": 2}, "reference"),
        ({"n_sources": 3}, "n_sources must be a whole number from 1 to 2"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        xica.StreamSeparator(**{"n_microphones": 2, "sample_rate": RATE} | options)
