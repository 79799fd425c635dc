import numpy as np
import pytest
import soundfile

from xica.io.audio import AudioFiles, read_audio

RATE = 8000
AUDIO = np.random.default_rng(0).uniform(-0.5, 0.5, (2, RATE)).astype(np.float32)


@pytest.mark.parametrize("read", [read_audio, lambda path: AudioFiles([path])])
@pytest.mark.parametrize("kind", ["WAV", "WAVEX", "RF64", "W64", "AIFF", "AU"])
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


@pytest.mark.parametrize("read", [read_audio, lambda path: AudioFiles([path])])
@pytest.mark.parametrize("kind", ["WAV", "WAVEX", "RF64", "AIFF", "AU", "CAF"])
@pytest.mark.parametrize(("n_counted", "silence"), [(0, 0), (RATE // 4, 0), (RATE // 4, 10_000)])
def test_samples_that_the_header_does_not_count_are_never_dropped(tmp_path, kind, read, n_counted, silence):
    soundfile.write(path := tmp_path / "interrupted", AUDIO.T[:n_counted], RATE, "PCM_16", format=kind)
    append(path, bytes(silence) + (2**15 * AUDIO.T).astype("<i2").tobytes())
    with pytest.raises(ValueError, match=rf"counts {n_counted / RATE:.2f} s, and 32,000 more bytes"):
        read(path)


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
