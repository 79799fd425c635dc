import re
import signal
import subprocess
import sys
import time

import matplotlib.image
import numpy as np
import pytest
import soundfile

from tests.support.audio import RATE, scene, skewed, worst_snr
from xica.cli import main


@pytest.fixture
def talk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = scene()
    soundfile.write("talk.wav", found.audio.T, RATE, "FLOAT")
    return found


def outputs(folder):
    """The residual is the last."""
    return np.stack([soundfile.read(path)[0].T for path in sorted(folder.glob("*.wav"))])


@pytest.mark.parametrize(
    ("name", "least"), [("a.WAV", 14), ("a.flac", 14), ("a.aiff", 14), ("a.ogg", 5), ("a.mp3", 5)]
)
def test_any_format(talk, tmp_path, name, least):
    soundfile.write(name, talk.audio.T, RATE, **{"compression_level": 0} if least < 10 else {})
    main(["separate", name, "-o", "new/folder"])
    assert worst_snr(outputs(tmp_path / "new/folder"), talk.images[:, 0]) > least


def test_a_file_for_each_microphone_with_images_and_a_figure(talk, tmp_path):
    for name, channel in zip(("$left^$.wav", "right.wav"), talk.audio, strict=True):
        soundfile.write(name, channel, RATE, "FLOAT")
    main(["separate", "$left^$.wav", "right.wav", "-o", "out", "--reference", "all", "--plot"])
    np.testing.assert_allclose(outputs(tmp_path / "out").sum(axis=0), talk.audio, atol=1e-5)
    assert matplotlib.image.imread("out/$left^$.png").std() > 0


def test_the_report_says_what_was_found(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    images = scene(seconds=16, n_microphones=4).images * np.array([0.3, 1])[:, None, None]
    images[1, :, 8 * RATE :] = 0
    audio = images.sum(axis=0) + 1e-4 * np.random.default_rng(0).standard_normal(images.shape[1:])
    soundfile.write("a.wav", audio[:2].T, RATE, "FLOAT")
    soundfile.write("b.wav", skewed(audio[2:], 1.5, 80, 11_025, 18 * 11_025).T, 11_025, "FLOAT")
    main(["separate", "a.wav", "b.wav", "--dereverberate", "--plot"])
    report = capsys.readouterr().out
    assert report.startswith("2 talkers in 16.0 s")
    levels, times = np.float64(
        re.findall(r"a_\d.wav: (\S+) dBFS at microphone 0, speaks for (\S+) s", report)
    ).T
    true_levels = 20 * np.log10([images[1, 0, : 8 * RATE].std(), images[0, 0].std()])
    np.testing.assert_allclose(levels, true_levels + 1.5, atol=1.5)  # The pauses do not count.
    np.testing.assert_allclose(times, [6, 12], rtol=1 / 3)
    offset, drift = map(
        float, re.search(r"microphones 2, 3: offset (\S+) s, drift (\S+) ppm", report).groups()
    )
    assert (offset, drift) == (pytest.approx(1.5, abs=0.005), pytest.approx(80, abs=2))
    np.testing.assert_allclose(outputs(tmp_path / "a_separated").sum(axis=0), audio[0], atol=1e-6)
    assert worst_snr(outputs(tmp_path / "a_separated")[:1], images[1:, 0]) > 12


def test_loud_talkers_are_turned_down_alike(talk, tmp_path, capsys):
    soundfile.write("talk.wav", 50 * talk.audio.T, RATE, "FLOAT")
    main(["separate", "talk.wav"])
    sources = outputs(tmp_path / "talk_separated")
    assert abs(sources).max() == pytest.approx(0.99)
    assert np.corrcoef(sources.sum(axis=0), talk.audio[0])[0, 1] > 1 - 1e-8
    assert "none clips" in capsys.readouterr().out


def test_a_file_that_was_cut_short_is_reported(talk, tmp_path, capsys):
    whole = (tmp_path / "talk.wav").read_bytes()
    (tmp_path / "talk.wav").write_bytes(whole[: -8 * RATE])
    main(["separate", "talk.wav"])
    assert capsys.readouterr().err.startswith("Warning: talk.wav was cut short")
    assert outputs(tmp_path / "talk_separated").shape == (3, talk.audio.shape[1] - RATE)


def test_fewer_talkers_leave_none_over_from_the_last_run(talk, tmp_path):
    (tmp_path / "talk_2.wav").write_text("mine")
    main(["separate", "talk.wav", "-o", ".", "--plot"])
    main(["separate", "talk.wav", "-o", ".", "-n", "1", "--force"])
    assert not {"talk_1.wav", "talk.png"} & {path.name for path in tmp_path.iterdir()}
    assert (tmp_path / "talk_2.wav").read_text() == "mine"


def test_overwrites_only_when_told(talk, tmp_path):
    (tmp_path / "talk_1.wav").write_text("mine")
    with pytest.raises(SystemExit, match=r"talk_1\.wav exists.*--force"):
        main(["separate", "talk.wav", "-o", "."])
    assert (tmp_path / "talk_1.wav").read_text() == "mine"
    main(["separate", "talk.wav", "-o", ".", "--force"])
    assert soundfile.info("talk_1.wav").frames == talk.audio.shape[1]
    with pytest.raises(SystemExit, match="is an input"):
        main(["separate", "talk.wav", "talk_1.wav", "-o", ".", "--force"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mono.wav"], "mono.wav is mono"),
        (["talk.wav", "-n", "17"], "from 1 to 16"),
        (["short.wav"], "too short"),
        (["empty.wav"], "too short"),
        (["mono.wav", "short.wav"], "too little sound"),
        (["mono.wav", "empty.wav"], "no time at which all"),
        (["text.wav"], "Cannot read text.wav"),
        (["headless.raw"], "Cannot read headless.raw"),
        (["missing.wav"], "missing.wav is not a file"),
        (["talk.wav", "-o", "mono.wav/out"], "is a file"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(talk, tmp_path, arguments, message):
    soundfile.write("mono.wav", talk.audio[0], RATE)
    soundfile.write("short.wav", talk.audio.T[:500], RATE)
    soundfile.write("empty.wav", talk.audio.T[:0], RATE)
    for name in ("text.wav", "headless.raw"):
        (tmp_path / name).write_text("not audio")
    before = set(tmp_path.iterdir())
    with pytest.raises(SystemExit, match=message):
        main(["separate", *arguments])
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_no_file(talk, tmp_path, number):
    soundfile.write("talk.wav", np.tile(talk.audio, 200).T, RATE)
    # A job in the background inherits an ignored SIGINT.
    script = "import signal, xica.cli; signal.signal(2, signal.default_int_handler); xica.cli.main()"
    with subprocess.Popen([sys.executable, "-c", script, "separate", "talk.wav", "-o", "out"]) as process:
        while process.poll() is None and not any(tmp_path.glob("out/**/*.wav")):
            time.sleep(0.01)
        process.send_signal(number)
    assert process.returncode == 128 + number
    assert not (tmp_path / "out").exists()
