import concurrent.futures
import errno
import itertools
import shutil
import sys

import pandas as pd
import pytest

from xica.io.export import write_frame
from xica.io.outputs import output_files

OLD = {"a_0": "old", "a_1": "old", "a_2": "old", "a_3": "mine"}
NEW = {"a_0": "new", "a_1": "new", "a_3": "mine"}


def write(folder, text, names, claimed=None, force=True, **options):
    with output_files(folder, claimed or names, force=force, **options) as drafts:
        for name in names:
            (drafts / name).write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*")}


def hidden(folder):
    return {path.name for path in folder.glob(".*")} - {".xica-outputs.json"}


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "out", "old", ["a_0", "a_1", "a_2"])
    (tmp_path / "out/a_3").write_text("mine")
    return tmp_path / "out"


@pytest.mark.parametrize("claimed", [None, ["a_0", "a_1", "a_2", "a_3"]])
def test_only_the_files_of_the_replaced_run_are_removed(folder, claimed):
    write(folder, "other", ["b_0", "b_1"])
    write(folder, "new", ["a_0", "a_1"], claimed)
    assert contents(folder) == NEW | {"b_0": "other", "b_1": "other"}
    assert not hidden(folder)


def test_a_name_that_the_user_has_taken_over_is_kept(folder):
    (folder / "a_2").write_text("now mine")
    write(folder, "new", ["a_0"])
    assert contents(folder) == {"a_0": "new", "a_2": "now mine", "a_3": "mine"}


def test_a_run_without_a_record_is_replaced_by_its_names(folder):
    (folder / ".xica-outputs.json").unlink()
    write(folder, "new", ["a_0", "a_1"], ["a_0", "a_1", "a_2"])
    assert contents(folder) == NEW


def test_what_would_be_removed_needs_force_and_is_never_an_input(folder):
    (folder / "a_0").unlink()
    with pytest.raises(FileExistsError, match="a_1 exists"):
        write(folder, "new", ["a_0"], force=False)
    with pytest.raises(ValueError, match="a_2 is an input"):
        write(folder, "new", ["a_0"], inputs=[folder / "a_2"])
    assert set(contents(folder)) == {"a_1", "a_2", "a_3"}


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    def run():
        with output_files(tmp_path, ["a"], force=False) as drafts:
            (drafts / "a").write_text("new")
            (tmp_path / "a").write_text("mine")

    with pytest.raises(FileExistsError):
        run()
    assert contents(tmp_path) == {"a": "mine"}


def test_a_second_run_is_refused_only_if_it_shares_a_name(folder):
    with output_files(folder, ["a_0", "a_1"], force=True) as drafts:
        with pytest.raises(BlockingIOError, match=r"Another run is writing .*a_1"):
            write(folder, "second", ["c", "a_1"])
        write(folder, "other", ["b_0", "b_1"])
        for name in ("a_0", "a_1"):
            (drafts / name).write_text("new")
    write(folder, "last", ["b_0"])
    assert contents(folder) == NEW | {"b_0": "last"}


def test_many_runs_share_a_new_folder(tmp_path):
    def run(number):
        write(tmp_path / "out", "first", [f"{number}_0", f"{number}_1"])
        write(tmp_path / "out", "second", [f"{number}_0"])

    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        list(pool.map(run, range(12)))
    assert contents(tmp_path / "out") == {f"{number}_0": "second" for number in range(12)}
    assert not hidden(tmp_path / "out")


def stopped_at(step, stop, folder):
    """Replace the run, and call `stop` before that step on the disk. Returns whether there was one."""
    count = itertools.count()

    def watch(frame, event, function):
        is_step = event == "c_call" and function.__name__ in {"replace", "unlink", "rmdir", "mkdir", "write"}
        if is_step and "filelock" not in frame.f_code.co_filename and next(count) == step:
            stop()

    sys.setprofile(watch)
    try:
        write(folder, "new", ["a_0", "a_1"])
    except (KeyboardInterrupt, OSError):
        pass
    finally:
        sys.setprofile(None)
    return next(count) > step


def copies(folder):
    return ((step, shutil.copytree(folder, folder.with_name(str(step)))) for step in itertools.count())


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_one_set_is_whole_after_an_error_at_any_step(folder, error):
    def stop():
        raise error

    found = []
    for step, copy in copies(folder):
        if not stopped_at(step, stop, copy):
            break
        found.append(contents(copy))
        write(copy, "last", ["a_0"])
        assert contents(copy) == {"a_0": "last", "a_3": "mine"}
        assert not hidden(copy)
    assert found.count(OLD) + found.count(NEW) == len(found)
    assert min(found.count(OLD), found.count(NEW)) > 5


def test_after_a_kill_at_any_step_the_next_run_makes_one_set_whole(folder):
    """A copy of the folder is what a kill would leave: the files as they are, and no lock held."""
    n_torn = 0
    for step, copy in copies(folder):
        killed = folder.with_name(f"killed-{step}")
        if not stopped_at(step, lambda a=copy, b=killed: shutil.copytree(a, b), copy):
            break
        assert not {"old", "new"} <= set(contents(killed).values())
        n_torn += contents(killed) not in (OLD, NEW)
        write(killed, "other", ["b"])
        (killed / "b").unlink()
        assert contents(killed) in (OLD, NEW)
        assert not hidden(killed)
    assert 0 < n_torn <= 7


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    frame = pd.DataFrame({"method": pd.Categorical(["=1+1", "iss"]), "@score": [-1.5, 2]})
    write_frame(tmp_path / "x.csv", frame)
    assert (tmp_path / "x.csv").read_text().split() == ["method,'@score", "'=1+1,-1.5", "iss,2.0"]
