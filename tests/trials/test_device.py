"""What can be checked of the GPU's path without one."""

import array_api_compat.numpy
import pandas as pd
import pytest

from tests.support import emulator, nvrtc
from tests.support.trials import run, student
from xica._kernels.cuda import cuda_program
from xica._kernels.cuda.source import cuda_source
from xica._kernels.fused import FusedKernels
from xica.trials import batch, generation, scoring, separation, sources

TINY = {
    "sources": "stationary",
    "n_sources": 2,
    "n_samples": 100,
    "n_trials": 4,
    "score_at": 1,
    "max_iter": 2,
}


def test_runs_on_the_wrapper_that_cupy_gets(monkeypatch):
    own = {"name": "own", "function": lambda rng, shape: 1j * student(rng, shape)}
    options = {"sources": ["sparse", own], "n_sources": 2, "noise": 0.1, "n_trials": 4, "max_iter": 20}
    expected = run(**options)
    for module in (batch, generation, scoring, separation, sources):
        monkeypatch.setattr(module, "namespace", lambda _: array_api_compat.numpy)
    pd.testing.assert_frame_equal(run(**options), expected)


@pytest.mark.slow
def test_cuda_kernels_compile_and_give_the_same_scores(monkeypatch):
    emulator.require_compiler()
    monkeypatch.setitem(generation._BATCH_ENTRIES, "numpy", 2000)
    expected, programs = run(methods="auxica1", **TINY), []

    class Recorder(type(emulator.emulated_kernels()._target)):
        def compile(self, traced, variant):
            programs.append(cuda_program(traced))
            return super().compile(traced, variant)

    monkeypatch.setattr("xica._kernels.fused.cached_by_name", lambda _, make: make())
    kernels = FusedKernels(Recorder(emulator.emulated_kernels()._target.xp))
    monkeypatch.setattr("xica._kernels._compilers", lambda _: (kernels, None))
    found = run(methods="auxica1", **TINY)
    assert found["snr"].tolist() == pytest.approx(expected["snr"].tolist(), abs=0.01)
    assert len(programs) >= 5
    assert all(len(nvrtc.compile_kernels(cuda_source(p))) == len(set(p.stages)) for p in programs)
