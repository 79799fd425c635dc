import contextlib
import sys
import types
from pathlib import Path

import matplotlib.image
import mne
import numpy as np
import pytest

import xica
from tests.support.checks import worst_correlation
from xica.cli import main
from xica.plot.ica import scalp_maps

RATE, NAMES = 128, ["Fp1", "Fp2", "Fz", "Cz", "Pz", "Oz"]
GENERATOR = np.random.default_rng(0)
SOURCES = GENERATOR.laplace(size=(6, 40 * RATE))
MIXING = GENERATOR.normal(size=(6, 6))
DRIFT = 5 * np.sin(np.outer(GENERATOR.uniform(0.1, 0.5, 6), np.arange(40 * RATE) / RATE))

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture
def raw(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    info = mne.create_info([*NAMES, "ECG"], RATE, ["eeg"] * 6 + ["ecg"])
    signals = np.vstack([MIXING @ SOURCES + DRIFT, np.sin(np.arange(40 * RATE))])
    return mne.io.RawArray(1e-5 * signals, info)


@pytest.mark.parametrize("name", ["x.edf", "x.BDF", "x.vhdr", "x.set", "x.fif", "x.fif.gz"])
def test_each_format_gives_an_ica_that_mne_applies(raw, name, capsys):
    if "fif" in name:
        raw.save(f"raw{name[1:]}")
        Path(f"raw{name[1:]}").rename(name)
    else:
        raw.export(name.lower(), verbose="error")
        Path(name.lower()).rename(name)
    main(["ica", name])
    output = capsys.readouterr()
    assert "'ECG': not EEG or MEG" in output.out
    assert not output.err
    ica, sources = mne.preprocessing.read_ica("x_ica/x-ica.fif"), np.load("x_ica/sources.npy")
    assert ica.ch_names == NAMES
    assert worst_correlation(sources, SOURCES) > 0.97
    np.testing.assert_allclose(ica.get_sources(raw.copy().filter(1, None)).get_data(), sources, atol=0.05)
    np.testing.assert_allclose(ica.apply(raw.copy()).get_data(), raw.get_data(), atol=1e-12)


def test_bad_channels_and_segments_are_left_out_and_maps_are_drawn(raw, capsys):
    raw[:6, :] = 1e-5 * MIXING[:, :5] @ SOURCES[:5]
    raw[5, :] = 1e-3 * GENERATOR.normal(size=40 * RATE)
    raw[:6, 12 * RATE : 18 * RATE] = 1e-4 * GENERATOR.normal(size=(6, 6 * RATE))
    raw[0, 30 * RATE : 31 * RATE] = np.nan
    raw.info["bads"] = ["Oz"]
    raw.set_annotations(mne.Annotations(10, 10, "BAD_movement")).set_montage("colin27_1020")
    raw.crop(1).save("x_raw.fif")
    main(["ica", "x_raw.fif", "--plot"])
    report, result = capsys.readouterr().out, xica.load("x_raw_ica/result.npz")
    assert "'Oz': marked as bad" in report
    assert f"Marked bad  {11 * RATE} samples" in report
    assert worst_correlation(result.demixing @ MIXING[:5, :5] @ SOURCES[:5], SOURCES[:5]) > 0.99
    assert matplotlib.image.imread("x_raw_ica/maps.png").std() > 0


@pytest.mark.parametrize(
    ("names", "has_maps"),
    [(["Fp1.", "EEG FP2", "EEG Fz-REF", "Cz..", "X1"], True), ([f"C{n}" for n in range(1, 33)], False)],
)
def test_standard_names_stand_in_for_positions(names, has_maps):
    result = types.SimpleNamespace(mixing=np.arange(len(names), dtype=float)[:, None])
    with contextlib.nullcontext() if has_maps else pytest.warns(UserWarning, match="no scalp maps"):
        assert (scalp_maps(result, mne.create_info(names, RATE, "eeg")) is not None) == has_maps


@pytest.mark.parametrize("count", [5, pytest.param(3, marks=pytest.mark.slow), 1])
def test_volts_beside_teslas_and_fewer_sources_than_channels(raw, count):
    info = mne.create_info(NAMES, RATE, ["eeg"] * 3 + ["mag"] * 3)
    signals = MIXING @ SOURCES * np.repeat([1e-5, 1e-13], 3)[:, None]
    raw = mne.io.RawArray(signals, info).set_eeg_reference(projection=True).apply_proj()
    raw.save("x_raw.fif", fmt="double")
    main(["ica", "x_raw.fif", "--plot", *["-n", str(count)] * (count < 5)])
    assert not Path("x_raw_ica/maps.png").exists()
    ica, result = mne.preprocessing.read_ica("x_raw_ica/x_raw-ica.fif"), xica.load("x_raw_ica/result.npz")
    assert ica.n_components_ == count
    raw.filter(1, None)
    removed = raw.get_data() - ica.apply(raw.copy(), exclude=[0]).get_data()
    error = removed - result.mixing[:, :1] * result.sources[:1]
    assert (error.std(axis=1) < 1e-5 * signals.std(axis=1)).all()


def test_channels_are_chosen_by_name(raw):
    raw.save("x_raw.fif")
    main(["ica", "x_raw.fif", "--channels", "f*,Cz", "--skip", "Fp2"])
    assert mne.preprocessing.read_ica("x_raw_ica/x_raw-ica.fif").ch_names == ["Fp1", "Fz", "Cz"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("x.edf", "Cannot read x.edf"), ("x.set", "Cannot read x.set"), ("x.eeg", "its .vhdr")],
)
def test_bad_files_are_explained(raw, name, message):
    Path(name).write_text("Something else")
    with pytest.raises(SystemExit, match=message):
        main(["ica", name])


def test_without_mne_the_error_says_how_to_install_it(raw, monkeypatch):
    Path("x.edf").touch()
    monkeypatch.setitem(sys.modules, "mne", None)
    with pytest.raises(SystemExit, match=r'pip install "\.\[eeg\]"'):
        main(["ica", "x.edf"])


@pytest.mark.parametrize("name", ["x.edf", "x.vhdr", "x_raw.fif"])
def test_an_average_reference_costs_one_source_in_any_precision(raw, name):
    raw.set_eeg_reference()
    raw.save(name) if name.endswith("fif") else raw.export(name, verbose="error")
    main(["ica", name, "-o", "out"])
    assert xica.load("out/result.npz").rank == 5
