import io
import types
import warnings

import numpy as np
import pytest
import scipy.signal
import soundfile

from tests.support.encoding import encoded
from xica.io.audio import AudioFiles, read_audio

RATE = 8000
AUDIO = np.random.default_rng(0).uniform(-0.5, 0.5, (2, RATE)).astype(np.float32)
SOUND = np.float32(
    scipy.signal.lfilter([0.1], [1, -0.9], np.random.default_rng(1).normal(size=(2, 6 * RATE)))
)
SOUND /= 2


@pytest.mark.parametrize("read", [read_audio, lambda path: AudioFiles([path])])
@pytest.mark.parametrize("kind", ["WAV", "WAVEX", "RF64", "W64", "AIFF", "AU", "CAF"])
def test_a_file_that_was_cut_short_is_reported(tmp_path, kind, read):
    soundfile.write(path := tmp_path / "cut", AUDIO.T, RATE, "FLOAT", format=kind)
    read(path)  # A warning here would be an error.
    path.write_bytes(path.read_bytes()[: -AUDIO.nbytes // 4])
    with pytest.warns(UserWarning, match=r"cut was cut short.* 0\.75 s"):
        read(path)


@pytest.mark.parametrize("size", [0x7FFFF024, 0x80000024, 0xFFFFFFFF, AUDIO.nbytes + 100])
def test_a_whole_file_with_a_careless_header_is_not(tmp_path, size):
    """As sox, arecord and ffmpeg write to a pipe, and with the header counted in."""
    soundfile.write(path := tmp_path / "piped.wav", AUDIO.T, RATE, "FLOAT")
    content = path.read_bytes()
    path.write_bytes(content[:4] + size.to_bytes(4, "little") + content[8:])
    np.testing.assert_array_equal(read_audio(path)[0], AUDIO)


def test_a_cut_ogg_file_is_reported(tmp_path):
    soundfile.write(path := tmp_path / "cut.ogg", np.tile(AUDIO, 8).T, RATE)
    read_audio(path)
    path.write_bytes(path.read_bytes()[:-10_000])
    with pytest.warns(UserWarning, match="cut short"):
        read_audio(path)


def append(path, content):
    path.write_bytes(path.read_bytes() + content)


@pytest.mark.parametrize("kind", ["WAV", "WAVEX", "RF64", "AIFF", "AU", "CAF"])
@pytest.mark.parametrize(("n_counted", "silence"), [(0, 0), (RATE // 4, 0), (RATE // 4, 10_000)])
def test_samples_that_the_header_does_not_count_are_never_dropped(tmp_path, kind, n_counted, silence):
    soundfile.write(path := tmp_path / "interrupted", AUDIO.T[:n_counted], RATE, "PCM_16", format=kind)
    levels = (2**15 * AUDIO.T).astype("<i2" if kind in ("WAV", "WAVEX", "RF64") else ">i2")
    append(path, bytes(silence) + levels.tobytes())
    with warnings.catch_warnings(record=True, action="always") as caught:
        samples = read_audio(path)[0]
    assert samples.shape[1] == n_counted + silence // 4 + RATE
    np.testing.assert_array_equal(samples[:, -RATE:], levels.T / 2**15)
    assert ["header that counts 0.25 s" in str(own.message) for own in caught] == [True] * bool(n_counted)


@pytest.mark.parametrize(
    "tail",
    [
        b"id3 " + (10_000).to_bytes(4, "little") + b"\xff" * 10_000,
        b"ID3\x04" + b"\xff" * 10_000,
        b"APETAGEX" + b"\xff" * 10_000,
        bytes(10_000),
        b"\xff" * 100,
    ],
    ids=["chunk", "ID3", "APE", "zeros", "padding"],
)
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_24", "FLOAT"])
def test_tags_and_padding_after_the_samples_change_nothing(tmp_path, tail, subtype):
    soundfile.write(path := tmp_path / "tagged.wav", AUDIO[0, 1:], RATE, subtype)  # An odd length is padded.
    clean, _ = read_audio(path)
    append(path, tail)
    np.testing.assert_array_equal(read_audio(path)[0], clean)


def written(kind, subtype=None, audio=SOUND):
    soundfile.write(file := io.BytesIO(), audio.T, RATE, subtype, format=kind)
    return file.getvalue()


def read(content):
    return read_audio(io.BytesIO(content))[0]


def position(samples, piece):
    """Where the two channels of `piece` are heard in `samples`."""
    matches = sum(scipy.signal.correlate(*pair, "valid") for pair in zip(samples, piece, strict=True))
    assert matches.max() > 0.7 * (piece**2).sum()
    return matches.argmax()


@pytest.mark.parametrize(
    ("container", "codec", "options"),
    [
        ("flac", "flac", None),
        ("aiff", "pcm_s16be", None),
        ("aiff", "pcm_s16le", None),
        ("wav", "pcm_s24le", None),
        ("wav", "pcm_s16le", {"rf64": "always"}),
        ("w64", "pcm_s16le", None),
        ("au", "pcm_s16be", None),
        ("caf", "pcm_s16le", None),
        ("ogg", "flac", None),
    ],
)
def test_a_file_of_unknown_length_from_a_pipe_is_read_whole(container, codec, options):
    samples = read(encoded(SOUND, RATE, container, codec, piped=True, options=options))
    np.testing.assert_allclose(samples, SOUND, atol=1e-4)


def test_a_variable_rate_mp3_from_a_pipe_is_read_whole():
    audio = np.hstack([SOUND, 0 * SOUND, SOUND[::-1]])  # Its first frames overstate the bit rate.
    samples = read(encoded(audio, RATE, "mp3", "libmp3lame", piped=True, flags="+qscale", global_quality="0"))
    assert (
        position(samples, audio[:, -RATE:]) - position(samples[:, : 2 * RATE], audio[:, :RATE]) == 17 * RATE
    )


@pytest.mark.parametrize("count", [0, 1000])
def test_a_flac_header_may_count_too_few(count):
    content = written("FLAC")
    np.testing.assert_allclose(read(content[:22] + count.to_bytes(4) + content[26:]), SOUND, atol=1e-4)


def test_a_flac_file_may_have_tags_at_both_ends():
    content = b"ID3\3\0\0\0\0\0\x10" + bytes(16) + written("FLAC") + b"TAG" + bytes(125)
    np.testing.assert_allclose(read(content), SOUND, atol=1e-4)


def test_an_aiff_file_may_end_in_a_tag():
    content = written("AIFF", "FLOAT") + b"ID3 " + (5000).to_bytes(4) + b"\xff" * 5000
    for size in (len(content) - 8, len(content) - 5016):
        np.testing.assert_array_equal(read(content[:4] + size.to_bytes(4) + content[8:]), SOUND)


@pytest.mark.parametrize(("container", "video"), [("ipod", False), ("mp4", True), ("matroska", True)])
def test_m4a_and_the_sound_of_a_video(container, video):
    samples = read(encoded(SOUND, RATE, container, "aac", video=video))
    assert position(samples, SOUND[:, -RATE:]) == 5 * RATE


@pytest.mark.parametrize("layout", [("FLAC",), ("OGG",), ("OGG", "OPUS")])
def test_joined_files_are_read_one_after_the_other(layout):
    first, second = written(*layout), written(*layout, audio=SOUND[::-1, :RATE])
    np.testing.assert_allclose(read(first + second), np.hstack([read(first), read(second)]), atol=0.05)


@pytest.mark.parametrize("tag", [b"", b"TAG" + bytes(125), b"ID3\3\0\0\0\0\x20\0" + b"\xff\xe3\x18\0" * 1024])
def test_so_are_joined_mp3_files(tag):
    second = SOUND[::-1, : 2 * RATE]
    samples = read(written("MP3") + tag + written("MP3", audio=second) + tag)
    assert position(samples, SOUND) == 0
    assert 0 <= position(samples, second) - 6 * RATE < 1152  # The first file's padding stays.


@pytest.mark.parametrize("kind", ["WAV", "AIFF", "AU", "CAF"])
def test_other_joined_files_are_refused(kind):
    with pytest.raises(ValueError, match=r"joined end to end|more than its header counts"):
        read(2 * written(kind))


def test_parts_must_have_the_same_channels():
    with pytest.raises(ValueError, match=r"changes its sample rate or channels at 6\.00 s"):
        read(written("OGG") + written("OGG", audio=SOUND[:1]))


@pytest.mark.parametrize("kind", ["FLAC", "piped", "OGG", "MP3"])
def test_damage_is_reported_and_shifts_nothing(kind):
    whole = encoded(SOUND, RATE, "flac", "flac", piped=True) if kind == "piped" else written(kind)
    clean, generator = read(whole), np.random.default_rng(0)
    for start in generator.integers(len(whole) // 4, len(whole) - 1500, 6):
        filler = [b"", bytes(701), generator.bytes(701)][start % 3]
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                samples = read(whole[:start] + filler + whole[start + 701 :])
            except ValueError as error:
                caught.append(types.SimpleNamespace(message=error))
                samples = clean[:, : 0 if kind in ("OGG", "MP3") else None] + 1
        assert "is damaged" in str(caught[0].message) or "cut short" in str(caught[0].message)
        assert ((samples == clean[:, : samples.shape[1]]) | (samples == 0)).all()


@pytest.mark.parametrize("kind", ["FLAC", "MP3"])
def test_a_compressed_file_that_was_cut_short_gives_its_start(kind):
    whole = written(kind)
    with pytest.warns(UserWarning, match="cut short"):
        samples = read(whole[: len(whole) // 2])
    assert samples.shape[1] > 2.4 * RATE
    np.testing.assert_array_equal(samples[:, : 2 * RATE], read(whole)[:, : 2 * RATE])


@pytest.mark.parametrize("subtype", ["VORBIS", "OPUS"])
@pytest.mark.parametrize("n_channels", [1, 3, 6, 7, 8, 12])
def test_ogg_channels_keep_their_order_rate_and_timing(subtype, n_channels):
    content = written("OGG", subtype, SOUND.reshape(12, -1)[:n_channels] if n_channels > 1 else SOUND[:1])
    expected, samples = soundfile.read(io.BytesIO(content), always_2d=True)[0].T, read(content)
    assert ((samples - expected).std(axis=1) < 0.4 * expected.std(axis=1)).all()


@pytest.mark.parametrize("kind", ["WAV", "FLAC"])
@pytest.mark.parametrize("length", [1000, 2 * RATE, 10 * RATE])
def test_a_stream_is_read_again_and_again_in_blocks(kind, length):
    files = AudioFiles([types.SimpleNamespace(read=io.BytesIO(written(kind)).read)])
    assert (files.shape, files.sample_rate) == (SOUND.shape, RATE)
    for _ in range(2):
        blocks = list(files.blocks(length))
        assert {block.shape[1] for block in blocks[:-1]} <= {length}
        np.testing.assert_allclose(np.hstack(blocks), SOUND, atol=1e-4)


def test_any_name_is_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "take:1,a%d.flac").write_bytes(written("FLAC"))
    assert read_audio("take:1,a%d.flac", most_seconds=1)[0].shape == (2, RATE + 1)
