import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import xica
from tests.support.trials import BATCH, ONE_BATCH, run, student, undisturbed

ROOT = Path(__file__).parents[2]
# It stops inside the write of its third chunk, and says so.
STALLING_RUN = """
import sys, time, pyarrow.parquet as pq
from tests.support.trials import ONE_BATCH, run
write, written = pq.write_table, []
def stalling(rows, file, **options):
    write(rows, file, **options)
    written.append(file)
    if len(written) == 3:
        file.truncate(500)
        print("stalled", flush=True)
        time.sleep(600)
pq.write_table = stalling
run(out=sys.argv[1], memory=ONE_BATCH)
"""


def assert_undisturbed(table):
    pd.testing.assert_frame_equal(table, undisturbed(), check_exact=True)


def chunk_files(folder):
    return {path: path.stat().st_mtime_ns for path in sorted((folder / "chunks").iterdir())}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    run(out=(path := tmp_path_factory.mktemp("finished")), memory=ONE_BATCH)
    return path


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def test_finished_run_is_only_read(folder, monkeypatch):
    expected = undisturbed()
    monkeypatch.delattr("xica.trials.chunks.score_batch")
    assert_undisturbed(run(out=folder))
    assert_undisturbed(xica.trials.read_trials(folder))
    assert run(out=folder, n_trials=130).equals(expected.query("trial < 130").reset_index(drop=True))
    assert len(chunk_files(folder)) == 6


def test_chunks_are_plain_parquet(folder):
    table = pd.read_parquet(folder / "chunks").sort_values(["source", "method", "trial"], ignore_index=True)
    pd.testing.assert_frame_equal(table, undisturbed(), check_categorical=False)


def test_a_folder_may_be_named_by_the_time(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = run(out="run-2027-01-05T17:30", n_trials=3)
    assert xica.trials.read_trials("run-2027-01-05T17:30").equals(table)


def test_extending_keeps_what_is_there(tmp_path):
    run(out=tmp_path, n_trials=BATCH + 7, memory=ONE_BATCH)
    before = chunk_files(tmp_path)
    assert_undisturbed(run(out=tmp_path))
    assert before.items() < chunk_files(tmp_path).items()


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_run_excludes_others_and_resumes_after_sigkill(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", STALLING_RUN, tmp_path], stdout=subprocess.PIPE, cwd=ROOT
    ) as process:
        try:
            assert process.stdout.readline() == b"stalled\n"
            with pytest.raises(BlockingIOError, match="Another run is writing"):
                run(out=tmp_path)
            assert len(xica.trials.read_trials(tmp_path)) == 2 * 2 * BATCH
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL
    draft, *kept = chunk_files(tmp_path).items()
    assert_undisturbed(run(out=tmp_path))
    assert set(kept) < set(chunk_files(tmp_path).items())
    assert not draft[0].exists()


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b[: len(b) // 2],
        lambda b: b"",
        lambda b: b[:900] + bytes(byte ^ 1 for byte in b[900:999]) + b[999:],
    ],
    ids=["truncated", "empty", "flipped"],
)
def test_damaged_chunk_is_computed_again(folder, damage, caplog):
    path = list(chunk_files(folder))[4]
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=f"{path.name} is damaged"):
        xica.trials.read_trials(folder)
    assert_undisturbed(run(out=folder))
    assert_undisturbed(xica.trials.read_trials(folder))
    assert path.name in caplog.text


def test_chunk_of_another_run_is_refused_and_kept(folder, tmp_path):
    run(out=tmp_path / "other", seed=1, n_trials=BATCH)
    stranger = Path(shutil.copy(next(iter(chunk_files(tmp_path / "other"))), folder / "chunks"))
    with pytest.raises(ValueError, match="from another run"):
        run(out=folder)
    stranger.rename(stranger.with_name(f"0002{stranger.name[4:]}"))
    with pytest.raises(ValueError, match="from another run"):
        xica.trials.read_trials(folder)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": 1}, "seed is 0 there and 1 here"),
        ({"tol": 0}, r"methods\[0\] tol is 0.001 there and 0.0 here"),
        ({"methods": "auto"}, r"methods is \['auto', 'fastica.*there and \['auto'\] here"),
        ({"sources": ["uniform", "laplace"]}, "sources is"),
        ({"score_at": 2}, "score_at is"),
    ],
)
def test_other_specification_is_refused(folder, options, message):
    before = chunk_files(folder)
    with pytest.raises(ValueError, match=f"another specification: {message}"):
        run(out=folder, **options)
    assert chunk_files(folder) == before


def test_own_functions_are_known_by_what_they_give(tmp_path):
    def options(degrees, floor):
        return {
            "sources": {"name": "student", "function": lambda rng, shape: rng.standard_t(degrees, shape)},
            "contrast": xica.Contrast(
                lambda xp, r: xp.sqrt(r**2 + floor), lambda xp, r: (r**2 + floor) ** -0.5
            ),
            "methods": "auto",
            "n_trials": 2,
            "out": tmp_path,
        }

    first = run(**options(5, 0.1))
    assert run(**options(5, 0.1) | {"sources": student}).equals(first)
    with pytest.raises(ValueError, match=r"source student, 3 x 3000 gives other numbers"):
        run(**options(6, 0.1))
    with pytest.raises(ValueError, match=r"methods\[0\] contrast is"):
        run(**options(5, 0.2))


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json"])
def test_someone_elses_folder_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("{}")
    for out in (tmp_path, tmp_path / name):
        with pytest.raises((OSError, ValueError), match=r"other files|not that of a run|is a file"):
            run(out=out)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "{}")]


def test_versions(folder):
    manifest = json.loads((path := folder / "manifest.json").read_text())
    path.write_text(json.dumps(manifest | {"xica_version": "0.0.1"}))
    assert_undisturbed(run(out=folder))
    with pytest.raises(ValueError, match=r"begun by xica 0\.0\.1"):
        run(out=folder, n_trials=301)
    path.write_text(json.dumps(manifest | {"format_version": 3}))
    with pytest.raises(ValueError, match="version 3, and this xica reads"):
        xica.trials.read_trials(folder)


def test_version_1_opens_and_its_trials_are_drawn_as_they_were():
    stored = xica.trials.read_trials(Path(__file__).with_name("folder-version-1"))
    scores = ["snr", "snr_2", "snr_20"]
    fresh = run(methods="fastica", n_trials=3)
    pd.testing.assert_frame_equal(stored.drop(columns=scores), fresh.drop(columns=scores))
    for row in stored.itertuples():  # That version scored against sources that kept their means.
        trial = xica.trials.regenerate(row.source, 3, 3000, row.trial, backend="numpy")
        images = xica.fastica(trial.signals).project_back()
        assert row.snr == pytest.approx(xica.metrics.snr(images, trial.images()), abs=0.05)


def test_version_2_opens():
    """Of FastICA and a user's method that failed in three of six trials. Never regenerate it."""
    stored = xica.trials.read_trials(Path(__file__).with_name("folder-version-2"))
    assert list(stored)[6:] == ["snr", "leak", "n_iter", "status", "snr_2", "leak_2"]
    assert stored.query("status == 'failed'").index.tolist() == [6, 9, 11]
    assert stored.loc[[0, 7], "leak"].tolist() == pytest.approx([0.000864, 0.345399], abs=1e-6)
