"""On a GPU, work and memory are in proportion to the number of trials."""

import numpy as np
import pandas as pd
import pytest

import xica
from tests.support.trials import run
from xica.trials import generation
from xica.trials.api import with_defaults
from xica.trials.generation import batch_holding, batch_size
from xica.trials.spec import checked_spec

OPTIONS = {"sources": "stationary", "n_sources": 2, "n_samples": 1000, "score_at": ()}
[CONDITION] = checked_spec(with_defaults(OPTIONS)).conditions


@pytest.mark.parametrize("backend", ["numpy", "cupy"])
def test_batches_tile_the_trials_and_at_most_double_the_work(backend):
    least, full, start = batch_size(CONDITION, "numpy"), batch_size(CONDITION, backend), 0
    while start < 3 * full:
        batch = batch_holding(CONDITION, start, backend)
        assert batch.start == start
        assert batch_holding(CONDITION, batch[-1], backend) == batch
        assert len(batch) == min(max(start, least), full)
        start = batch.stop


def test_a_few_trials_take_little_of_the_gpu(cupy):
    pool = cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        run(**OPTIONS, methods="auxica1", n_trials=3, max_iter=2, backend="cupy")
    assert 0 < pool.total_bytes() < 100e6


def test_gpus_scores_do_not_depend_on_the_number_of_trials(cupy, monkeypatch):
    monkeypatch.setattr(generation, "_BATCH_ENTRIES", {"numpy": 5000, "cupy": 20_000})
    options = OPTIONS | {"methods": "auxica1", "max_iter": 3, "tol": 0}
    few, many = (run(**options, n_trials=count, backend="cupy") for count in (5, 21))
    pd.testing.assert_frame_equal(few, many[:5])
    np.testing.assert_allclose(many["snr"], run(**options, n_trials=21)["snr"], atol=0.05)
    on_gpu, on_cpu = (
        xica.trials.regenerate("stationary", 2, 1000, 6, backend=name) for name in ("cupy", "numpy")
    )
    np.testing.assert_allclose(on_gpu.signals.get(), on_cpu.signals, atol=1e-3)


def test_batch_that_does_not_fit_the_gpu_is_refused(cupy, monkeypatch):
    monkeypatch.setattr("xica.trials.chunks._COPIES_OF_SIGNALS", 10**6)
    with pytest.raises(ValueError, match=r"A batch needs .* Free the GPU"):
        run(**OPTIONS, backend="cupy")
