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
