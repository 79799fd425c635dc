"""A call leaves the process as it was, and uses the cores that it may."""

import concurrent.futures
import os
import subprocess
import sys
import textwrap

import pytest
import threadpoolctl

import xica
from tests.support.checks import mixture
from xica._core import threads


def blas_limits():
    return {blas["num_threads"] for blas in threadpoolctl.threadpool_info() if blas["user_api"] == "blas"}


@pytest.fixture
def two_blas_threads():
    """The limit is set by a thread that has ended, since threadpoolctl obeys one living thread at a time."""
    import scipy.linalg  # noqa: F401  It has a BLAS of its own.

    before = threadpoolctl.threadpool_info()
    in_new_thread(lambda: threadpoolctl.threadpool_limits(2, "blas"))
    if blas_limits() != {2}:
        pytest.skip("needs a BLAS with one limit for the process")
    yield
    in_new_thread(lambda: threadpoolctl.threadpool_limits(before))


def in_new_thread(function):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def test_another_thread_can_limit_blas_after_a_call(two_blas_threads, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    xica.auxica(mixture(20, 80_000).signals, max_iter=1, tol=0, kernels="reference")

    def limited():
        with threadpoolctl.threadpool_limits(1):
            return blas_limits()

    assert (in_new_thread(limited), blas_limits()) == ({1}, {2})


def test_overlapping_calls_restore_blas_when_the_last_leaves(two_blas_threads):
    serial = threads.SerialBlas("scipy.linalg")
    with (
        concurrent.futures.ThreadPoolExecutor(1) as first,
        concurrent.futures.ThreadPoolExecutor(1) as second,
    ):
        seen = []
        for pool, step in [(first, "enter"), (second, "enter"), (first, "exit"), (second, "exit")]:
            pool.submit(getattr(serial, f"__{step}__")).result()
            seen.append(blas_limits())
    assert seen == [{1}, {1}, {1}, {2}]


def test_users_limit_that_ends_during_a_call_stays_ended(two_blas_threads):
    serial = threads.SerialBlas("scipy.linalg")
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        with threadpoolctl.threadpool_limits(1):
            pool.submit(serial.__enter__).result()
        pool.submit(serial.__exit__).result()
    assert blas_limits() == {2}


@pytest.fixture
def eight_cores(monkeypatch, tmp_path):
    for name in ("OMP_NUM_THREADS", "PYTHON_CPU_COUNT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 8)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.setattr(threads, "_CGROUP", tmp_path)
    monkeypatch.setattr(threads, "_core_quota", threads._core_quota.__wrapped__)
    (tmp_path / "cpu").mkdir()
    return tmp_path


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000\n"}, 8),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "6400000 100000\n"}, 8),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
    ],
)
def test_quota_of_a_container(eight_cores, files, expected):
    for name, text in files.items():
        (eight_cores / name).write_text(text)
    assert threads.thread_count() == expected


def test_affinity_and_variables(eight_cores, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2, 3})
    assert threads.thread_count() == 4
    for name, count in (("PYTHON_CPU_COUNT", 3), ("OMP_NUM_THREADS", 1)):
        monkeypatch.setenv(name, str(count))
        assert threads.thread_count() == count


def output_of(script, **variables):
    ours = ("OMP_NUM_THREADS", "MALLOC_TRIM_THRESHOLD_")
    environment = {name: value for name, value in os.environ.items() if name not in ours} | variables
    command = [sys.executable, "-c", textwrap.dedent(script)]
    return subprocess.check_output(command, env=environment, text=True, timeout=180).split()


@pytest.mark.parametrize(
    ("inherited", "set_in_script", "expected"),
    [
        ({}, {}, "5"),
        ({"MALLOC_TRIM_THRESHOLD_": "0", "OMP_NUM_THREADS": "1"}, {}, "1"),
        ({}, {"OMP_NUM_THREADS": "1"}, "1"),
    ],
)
def test_dasks_limit_holds_for_its_workers_only(inherited, set_in_script, expected):
    pytest.importorskip("distributed")
    script = f"""
        import os, distributed
        from xica._core.threads import thread_count
        os.environ.update({set_in_script})
        with distributed.Client(n_workers=1, host="127.0.0.1", dashboard_address=None) as client:
            print(client.submit(thread_count).result())
        print(thread_count())
    """
    assert output_of(script, PYTHON_CPU_COUNT="5", **inherited) == ["1", expected]


@pytest.mark.parametrize("first_call", ["pass", "call()"])
def test_call_in_a_thread_that_outlives_the_script(first_call):
    script = f"""
        import threading, xica
        X = xica.datasets.mixture("sparse", 4, 200_000, dtype="float64", seed=0).signals

        def call():
            return xica.auxica(X, method="auxica1", max_iter=2, tol=0).sources.shape

        def late():
            threading.main_thread().join()
            print(*call())

        {first_call}
        threading.Thread(target=late).start()
    """
    assert output_of(script, OMP_NUM_THREADS="2") == ["4", "200000"]
