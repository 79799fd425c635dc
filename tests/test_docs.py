import runpy
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.support.audio import RATE, scene, worst_snr
from tests.support.checks import mixture, worst_correlation
from tests.support.docs import ROOT, examples, few_trials, shown_output


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_page(page):
    exec("\n".join(examples(page)), names := {})
    return names


WITH_OUTPUT = ["README.md", *(f"docs/{name}.md" for name in ("cca", "concepts", "ica", "rbbm", "regression"))]


def test_no_page_with_examples_is_forgotten():
    pages = {path.stem for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")] if examples(path)}
    here = {Path(page).stem for page in WITH_OUTPUT} | {"audio", "ecg", "eeg", "trials"}
    assert pages == here | {"extending"}  # That one is in test_reference_pages.


@pytest.mark.parametrize("page", WITH_OUTPUT)
def test_examples_print_what_they_say(page, capsys):
    run_page(page)
    assert capsys.readouterr().out.split() == shown_output(page) != []


def test_audio_examples_run():
    audio, images = scene(seconds=10)
    soundfile.write("meeting.wav", audio.T, RATE, "FLOAT")
    names = run_page("docs/audio.md")
    assert worst_snr(names["result"].sources, images[:, 0]) > 12
    assert worst_snr(names["talkers"], images[:, 0]) > 10
    assert names["separated"].shape == (2, 160)


def test_ecg_example_runs():
    np.save("foetal_ecg.npy", (trial := mixture()).signals)
    assert worst_correlation(run_page("docs/ecg.md")["result"].sources, trial.sources) > 0.99
    assert Path("sources.png").exists()


def test_eeg_example_runs():
    mne, generator = pytest.importorskip("mne"), np.random.default_rng(0)
    blinks = np.convolve(generator.random(6000) < 0.005, 30 * np.hanning(30), "same")
    signals = generator.normal(size=(4, 3)) @ generator.laplace(size=(3, 6000)) + np.outer(
        [4, 2, 1, 0], blinks
    )
    info = mne.create_info(["FPz", "Fz", "Cz", "Pz"], 128, "eeg")
    mne.io.RawArray(1e-6 * signals, info).save("recording_raw.fif")
    names = run_page("docs/eeg.md")
    before, after = (np.corrcoef(names[name].get_data("FPz"), blinks)[0, 1] for name in ("raw", "clean"))
    assert abs(after) < 0.1 < 0.7 < before


def test_trials_examples_run():
    """Those for clusters are in test_cluster."""
    local = [code for code in examples("docs/trials.md") if "dask" not in code]
    exec(few_trials("\n".join(local)), names := {})
    assert names["snr"] == pytest.approx(names["worst"].snr, abs=0.1)


def run_example(name, data, monkeypatch):
    monkeypatch.setattr("sys.argv", [name, str(data), "figure.png"])
    return runpy.run_path(str(ROOT / "docs/examples" / name))


@pytest.mark.filterwarnings("ignore::xica.IdentifiabilityWarning")
def test_foetal_heartbeat_is_found(data_dir, monkeypatch, capsys):
    run_example("foetal_ecg.py", data_dir / "biosignals/foetal_ecg.npy", monkeypatch)
    assert "Source 3: 134 beats a minute" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore::xica.IdentifiabilityWarning")
def test_blinks_are_removed(data_dir, monkeypatch):
    pytest.importorskip("mne")
    names = run_example("eeg_blinks.py", data_dir / "biosignals/eeglab32.npy", monkeypatch)
    assert abs(names["after"]).max() < abs(names["before"]).max() / 3
