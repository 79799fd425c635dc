from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

import xica
from tests.support.audio import RATE, scene
from tests.support.checks import mixture, worst_correlation
from xica.cli import main

TRIAL = mixture()
FORMATS = {
    "x.npy": (lambda path: np.save(path, TRIAL.signals), "npy", np.load),
    "tall.npy": (lambda path: np.save(path, TRIAL.signals.T), "npy", lambda path: np.load(path).T),
    "X.TSV": (
        lambda path: np.savetxt(path, TRIAL.signals.T, delimiter="\t"),
        "csv",
        lambda path: np.loadtxt(path, delimiter=",", skiprows=1).T,
    ),
    "x.flac": (
        lambda path: soundfile.write(path, TRIAL.signals.T / 30, 8000),
        "wav",
        lambda p: soundfile.read(p)[0].T,
    ),
}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", FORMATS)
def test_sources_come_back_in_the_inputs_format(name, capsys):
    write, suffix, read = FORMATS[name]
    write(name)
    main(["ica", name, "-o", "out", "--plot"])
    sources = read(f"out/sources.{suffix}")
    assert worst_correlation(sources, TRIAL.sources) > 0.99
    assert worst_correlation(sources, xica.load("out/result.npz").sources) > 0.99999
    assert suffix != "wav" or abs(sources).max() < 1
    assert len(list(Path("out").glob("[!.]*"))) == 6 + (suffix == "csv")
    report = capsys.readouterr().out.split()
    assert (report[report.index("Rank") + 1], report[report.index("Converged") + 1]) == ("3", "yes")


def test_batch_with_a_dead_channel_is_reported(capsys):
    X = mixture(n_trials=4).signals
    X[2, 1] = 0
    np.save("x.npy", X)
    main(["ica", "x.npy"])
    output = capsys.readouterr()
    assert "2 to 3" in output.out
    assert "In 1 of 4 problems (first: 2), X has rank 2" in output.err
    np.testing.assert_allclose(
        np.load("x_ica/mixing.npy") @ np.load("x_ica/sources.npy"), X - X.mean(-1)[..., None]
    )


def test_a_skipped_column_stays_out_and_new_folders_are_made():
    table = np.column_stack([*TRIAL.signals, np.arange(TRIAL.signals.shape[1]) % 256])
    np.savetxt("x.csv", table, delimiter=",", header="Fz,Cz,Pz,Counter", comments="")
    main(["ica", "x.csv", "--skip", "counter", "-o", "new/folder"])
    assert xica.load("new/folder/result.npz").mixing.shape == (3, 3)


@pytest.mark.parametrize(("arguments", "command"), [([], "separate"), (["concepts"], "recall")])
def test_without_a_command_they_are_listed(arguments, command, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert f"    {command} " in capsys.readouterr().err


def test_nothing_is_overwritten_unasked():
    np.save("sources.npy", TRIAL.signals)
    main(["ica", "sources.npy", "-n", "2"])
    with pytest.raises(SystemExit, match=r"exists.*--force"):
        main(["ica", "sources.npy"])
    assert len(np.load("sources_ica/sources.npy")) == 2
    main(["ica", "sources.npy", "--force"])
    assert len(np.load("sources_ica/sources.npy")) == 3
    with pytest.raises(SystemExit, match="is an input"):
        main(["ica", "sources.npy", "-o", ".", "--force"])


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("missing.csv", lambda path: None, "is not a file"),
        (
            "mono.wav",
            lambda path: soundfile.write(path, TRIAL.signals[0] / 30, 8000),
            "fewer than two channels",
        ),
        ("corrupt.wav", lambda path: Path(path).write_text("RIFF"), "Cannot read corrupt.wav as audio"),
        ("pickled.npy", lambda path: np.save(path, np.array([{}], object)), "Cannot read pickled.npy"),
        ("empty.npy", lambda path: Path(path).touch(), "Cannot read empty.npy"),
        ("nan.npy", lambda path: np.save(path, TRIAL.signals * np.nan), "NaN at channel 0, sample 0"),
    ],
)
def test_bad_files_are_explained_and_nothing_is_written(name, write, message):
    write(name)
    with pytest.raises(SystemExit, match=message):
        main(["ica", name, "-o", "out"])
    assert not Path("out").exists()


def test_gaps_take_no_part_and_are_empty_in_the_sources(capsys):
    table = pd.DataFrame(TRIAL.signals.T, columns=["=Fz", "C,z", "Pz"])
    table.iloc[:100, 1:] = table.iloc[500:520] = np.nan
    table.iloc[:100, 0] = 1e6
    table.to_csv("x.dat")
    main(["ica", "x.dat", "--plot"])
    sources, is_gap = pd.read_csv("x_ica/sources.csv").to_numpy().T, table.isna().any(axis=1).to_numpy()
    assert Path("x_ica/sources.csv").read_text().splitlines()[1] == ",,"
    assert (np.isnan(sources) == is_gap).all()
    assert worst_correlation(sources[:, ~is_gap], TRIAL.sources[:, ~is_gap]) > 0.99
    report = capsys.readouterr().out
    assert "Channels    '=Fz', 'C,z', 'Pz'" in report
    assert "Gaps        120 samples, not fitted: 0-99, 500-519" in report
    assert "Left out    'column 1': a counter or a clock" in report

    channels = pd.read_csv("x_ica/channels.csv", index_col="channel")
    assert list(channels.index) == ["'=Fz", "C,z", "Pz"]
    np.testing.assert_allclose(
        channels.filter(regex="^mixing"), np.loadtxt("x_ica/mixing.csv", delimiter=",")
    )
    np.testing.assert_allclose(
        channels.filter(like="demixing").T, np.loadtxt("x_ica/demixing.csv", delimiter=",")
    )

    main(["ica", "x.dat", "-n", "1", "--force"])
    assert (pd.read_csv("x_ica/sources.csv")["source_0"].isna() == is_gap).all()
    assert not list(Path("x_ica").glob("*.png"))


@pytest.mark.parametrize(
    ("suffix", "write"),
    [("wav", lambda path, x: soundfile.write(path, x / 30, 8000)), ("npy", np.save), ("csv", np.savetxt)],
)
def test_several_files_are_channels(suffix, write):
    for name, channel in zip("abc", TRIAL.signals, strict=True):
        write(f"{name}.{suffix}", channel)
    main(["ica", *(f"{name}.{suffix}" for name in "abc")])
    assert worst_correlation(xica.load("a_ica/result.npz").sources, TRIAL.sources) > 0.99
    assert list(pd.read_csv("a_ica/channels.csv")["channel"]) == ["a", "b", "c"]
    write(f"c.{suffix}", TRIAL.signals[2, 1:])
    with pytest.raises(SystemExit, match=rf"unequal lengths.* c.{suffix} has"):
        main(["ica", f"a.{suffix}", f"c.{suffix}"])


@pytest.mark.parametrize("is_room", [True, False])
def test_a_room_recording_is_sent_to_separate(is_room, capsys):
    audio, images = scene()
    soundfile.write("x.wav", audio.T if is_room else images[:, 0].T @ [[1, 0.6], [0.5, 1]], RATE, "FLOAT")
    main(["ica", "x.wav"])
    assert ("xica separate" in capsys.readouterr().err) == is_room


def test_glitches_are_reported_unless_they_are_to_be_fitted(capsys):
    signals = TRIAL.signals.copy()
    signals[1, 500:502] = -9999
    np.save("x.npy", signals)
    main(["ica", "x.npy"])
    [line] = [line for line in capsys.readouterr().out.splitlines() if line.startswith("Rejected")]
    result = xica.load("x_ica/result.npz")
    assert result.rejected[500:502].all()
    assert line.split()[1] == str(result.rejected.sum())
    main(["ica", "x.npy", "--no-reject", "--force"])
    assert "Rejected" not in capsys.readouterr().out


@pytest.mark.parametrize("count", ["3", "0.999", "auto"])
def test_the_number_of_sources_may_be_left_to_the_data(count):
    generator = np.random.default_rng(0)
    signals = generator.normal(size=(12, 3)) @ TRIAL.sources
    np.save("x.npy", signals + 0.01 * generator.normal(size=signals.shape))
    main(["ica", "x.npy", "-n", count])
    assert worst_correlation(np.load("x_ica/sources.npy"), TRIAL.sources) > 0.99
    assert len(np.load("x_ica/sources.npy")) == 3


def test_the_report_names_gaussian_sources_and_keeps_the_header(tmp_path, capsys):
    rng = np.random.default_rng(0)
    sources = np.vstack([rng.laplace(size=(1, 3000)), rng.normal(size=(2, 3000))])
    table = (rng.normal(size=(3, 3)) @ sources).T
    np.savetxt(tmp_path / "x.csv", table, delimiter=",", header="Title\na,b,c", comments="")
    main(["ica", str(tmp_path / "x.csv"), "-o", str(tmp_path / "out")])
    output, found = capsys.readouterr(), xica.load(tmp_path / "out" / "result.npz").sources
    [warning] = output.err.splitlines()
    laplace = abs(found @ sources[0]).argmax()
    assert warning.startswith(f"Warning: Sources {['1-2', '0, 2', '0-1'][laplace]} are not identifiable")
    assert "Left out    line 1: above the samples" in output.out
