"""The fused kernels in new interpreters: with no cache, from threads, under joblib and across a fork."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import xica
from xica._kernels import cpu
from xica._kernels.cpu import native
from xica._kernels.fused import FusedKernels

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs POSIX processes")

PACKAGE = Path(xica.__file__).parent
PRELUDE = """
import concurrent.futures, gc, multiprocessing, sys, threading, time
import numpy as np, xica

def check():
    X = xica.datasets.mixture("stationary", 2, n_trials=200, dtype="float64", seed=0).signals
    options = dict(method="auxica1", max_iter=3, tol=0)
    fused, plain = (xica.auxica(X, kernels=name, **options).sources for name in ("fused", "reference"))
    np.testing.assert_allclose(fused, plain, atol=1e-8)

def check_in_child():
    fork = multiprocessing.get_context("fork")
    child = fork.Process(target=lambda: check() or sys.exit(not gc.isenabled()))
    child.start()
    child.join()
    assert child.exitcode == 0
"""


def run(script, root=PACKAGE.parent, **variables):
    """A deadlock fails the test, and leaves no process behind."""
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    environment = os.environ | {"OMP_NUM_THREADS": "2"} | variables
    with subprocess.Popen(command, cwd=root, env=environment, start_new_session=True) as process:
        try:
            assert process.wait(180) == 0
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)


def test_no_folder_is_writable(tmp_path):
    """A file stands where the cache's folder would go. Unlike permissions, that holds for root too."""
    shutil.copytree(PACKAGE, tmp_path / "xica", ignore=shutil.ignore_patterns("__pycache__"))
    blocked = tmp_path / "a file"
    blocked.touch()
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "XICA_CACHE_DIR"), str(blocked))
    run(f"assert xica.__file__.startswith({str(tmp_path)!r}); check()", tmp_path, **homes)


def test_a_later_process_does_not_trace_until_the_source_changes(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "xica", ignore=shutil.ignore_patterns("__pycache__"))
    cache = {"XICA_CACHE_DIR": str(tmp_path / "cache")}
    run("check()", tmp_path, **cache)
    run(
        "sys.setprofile(lambda f, *_: f.f_code.co_name == 'trace' and sys.exit(1)); check()",
        tmp_path,
        **cache,
    )
    # The reference kernels follow this change at once, so stale machine code would disagree with them.
    rule = tmp_path / "xica/separation/rules/auxica1.py"
    before = rule.read_text()
    rule.write_text(before.replace("return T @ bound.W,", "return (T @ bound.W + bound.W) / 2,"))
    assert rule.read_text() != before
    run("check()", tmp_path, **cache)


def test_numbas_settings_do_not_matter(tmp_path):
    fused = "assert xica.auxica(np.random.default_rng(0).laplace(size=(3, 900))).kernels == 'fused'"
    run(fused, NUMBA_DISABLE_JIT="1", XICA_CACHE_DIR=str(tmp_path))


def test_user_without_a_home(monkeypatch):
    monkeypatch.delenv("XICA_CACHE_DIR", raising=False)
    monkeypatch.setattr("platformdirs.user_cache_dir", mock.Mock(side_effect=RuntimeError("no home")))
    kernels = FusedKernels(cpu.CpuTarget(*native.vector_registers()))
    assert kernels.run(lambda xp, _, x: (2 * x,), None, np.array([21.0]))[0] == 42


def test_first_calls_come_from_several_threads():
    run("""
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            for call in [pool.submit(check) for _ in range(4)]:
                call.result()
    """)


def test_joblib_workers():
    run("import joblib; joblib.Parallel(2)(joblib.delayed(check)() for _ in range(2))")


@pytest.mark.parametrize(
    "function",
    [
        "xica._kernels.cpu.job.<module>",
        "llvmlite.binding.initfini.initialize_native_target",
        "xica._kernels.cache.cached_by_name",
        "threadpoolctl.limit",
        "xica._kernels.fused.map",
    ],
)
def test_fork_while_another_thread_holds_a_lock(function):
    """The other thread lingers in its first call of `function`, which is made under some lock."""
    run(f"""
        inside = threading.Event()

        def linger(frame, event, _):
            name = frame.f_globals.get("__name__", "") + "." + frame.f_code.co_name
            if event == "call" and name == "{function}" and not inside.is_set():
                inside.set()
                time.sleep(0.2)

        threading.setprofile(linger)
        other = threading.Thread(target=check)
        other.start()
        while not inside.wait(0.01):
            assert other.is_alive(), "The call never came."
        check_in_child()
        other.join()
        check()
    """)
