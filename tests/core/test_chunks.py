"""Chunks on the CPU's threads, and on a GPU's streams."""

import contextlib
import threading
import time
import types

import numpy as np
import pytest

import xica
from tests.support.checks import mixture
from xica._core import chunks


@pytest.fixture
def current(monkeypatch):
    """A stand-in for CuPy's streams, which records the one that each thread is on."""
    state = threading.local()

    class Stream(contextlib.AbstractContextManager):
        def __init__(self, non_blocking):
            assert non_blocking, "A blocking stream would wait for the default one."

        def __enter__(self):
            state.stream = self

        def __exit__(self, *_):
            del state.stream

    cuda = types.SimpleNamespace(
        Stream=Stream,
        Device=contextlib.nullcontext,
        runtime=types.SimpleNamespace(getDevice=lambda: state),  # Its own pool, which no real GPU then gets.
        get_current_stream=lambda: types.SimpleNamespace(synchronize=lambda: None),
    )
    monkeypatch.setattr(chunks, "require_cupy", lambda: types.SimpleNamespace(cuda=cuda))
    monkeypatch.setattr(chunks, "chunk_bytes", lambda *_: 2**32)
    return state


def megabytes(count):
    return np.broadcast_to(np.uint8(0), (count, 2**20))


def test_large_host_input_is_in_flight_on_three_streams(current):
    together = threading.Barrier(3, timeout=30)

    def work(span):
        together.wait()
        return span, current.stream, np.geterr()["over"]

    with np.errstate(over="ignore"):
        spans, streams, modes = zip(*chunks.map_chunks(work, megabytes(900), 2**20, "cupy"), strict=True)
    assert spans == tuple(slice(start, start + 100) for start in range(0, 900, 100))
    assert len(set(streams)) == 3
    assert set(modes) == {"ignore"}


def test_small_input_and_huge_problems_stay_on_the_callers_stream(current):
    def work(span):
        return hasattr(current, "stream")

    assert chunks.map_chunks(work, megabytes(30), 2**20, "cupy") == [False]
    assert chunks.map_chunks(work, megabytes(2), 2**33, "cupy") == [False, False]


def test_an_error_on_a_stream_reaches_the_caller(current):
    with pytest.raises(ZeroDivisionError):
        chunks.map_chunks(lambda span: 1 / (span.start - 400), megabytes(900), 2**20, "cupy")


def test_overlapped_chunks_give_what_one_chunk_does(cupy, monkeypatch):
    X = mixture(3, dtype="complex64", n_trials=500).signals
    expected = xica.auxica(X, backend="cupy")
    monkeypatch.setattr("xica._core.sizes.LEAST_OVERLAPPED_BYTES", 1)
    np.testing.assert_allclose(xica.auxica(X, backend="cupy").sources, expected.sources, atol=1e-3)


@pytest.mark.parametrize("n_sources", [3, 9])
@pytest.mark.slow
def test_chunks_on_threads_change_no_bit(monkeypatch, n_sources):
    X = mixture(n_sources, dtype="complex64", n_trials=240).signals
    monkeypatch.setattr(chunks, "chunk_bytes", lambda *_: X.nbytes // 4)
    results = []
    for n_threads in (1, 2, 4, 5, 6):
        monkeypatch.setenv("OMP_NUM_THREADS", str(n_threads))
        results.append(xica.auxica(X))
        np.testing.assert_array_equal(results[-1].sources, results[0].sources)


def test_an_error_on_one_thread_stops_the_others(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    started, has_failed, caller = [], threading.Event(), threading.get_ident()

    def work(span):
        started.append(span)
        if threading.get_ident() != caller:
            has_failed.set()
            raise ZeroDivisionError
        assert has_failed.wait(30)
        time.sleep(0.05)

    with pytest.raises(ZeroDivisionError):
        chunks.map_chunks(work, megabytes(3200), 2**20, None)
    assert len(started) < 100
