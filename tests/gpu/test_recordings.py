"""Real recordings from the host, through CuPy."""

import numpy as np
import pytest

import xica
from tests.support.audio import matched, recorded
from tests.support.checks import worst_correlation


@pytest.mark.filterwarnings("ignore::xica.IdentifiabilityWarning")  # Two components are plain noise.
def test_foetal_ecg_reaches_the_objective_of_the_cpu(cupy, data_dir):
    X = np.load(data_dir / "biosignals/foetal_ecg.npy")
    on_cpu, on_gpu = (xica.auxica(X, backend=backend) for backend in ("numpy", "cupy"))
    assert on_gpu.converged
    assert on_gpu.objective == pytest.approx(on_cpu.objective, abs=1e-4)
    assert worst_correlation(on_gpu.sources, on_cpu.sources) > 0.99


def test_live_recording_separates_as_on_the_cpu(cupy, data_dir):
    audio, talkers = recorded(data_dir, "live2")
    on_cpu, on_gpu = (
        matched(xica.separate(audio, 16000, backend=backend).sources, talkers)[1]
        for backend in ("numpy", "cupy")
    )
    assert on_gpu.min() > 10
    np.testing.assert_allclose(on_gpu, on_cpu, rtol=0, atol=0.2)
