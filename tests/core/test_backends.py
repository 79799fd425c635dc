import numpy as np
import pytest

import xica
from tests.conftest import off_default_device
from tests.support.checks import mixture
from xica._core import backends

X = mixture(n_trials=5).signals


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(backends, "_probe_gpu", lambda: (None, "no driver"))


def test_missing_gpu_names_the_fix(no_gpu):
    with pytest.raises(xica.BackendError, match=r'no driver.*pip install "cupy-cuda13x.*backend="auto"'):
        xica.auxica(X, backend="cupy")


def test_auto_uses_the_cpu_without_a_gpu(no_gpu):
    np.testing.assert_array_equal(xica.auxica(X, backend="auto").sources, xica.auxica(X).sources)


def test_results_come_back_as_the_kind_that_went_in(convert):
    given = convert(X)
    result = xica.auxica(given, backend="numpy", kernels="fused")
    for array in (result.sources, result.status, result.transform(given), result.project_back()):
        assert (type(array), array.device) == (type(given), given.device)
    np.testing.assert_allclose(backends.to_numpy(result.sources), xica.auxica(X).sources, atol=1e-3)


def test_host_input_goes_to_another_device_in_chunks(monkeypatch):
    """array-api-strict's second device stands in for the GPU: it refuses any mixing with host arrays."""
    loaded = []

    def load(chunk, backend):
        loaded.extend([len(chunk)] * (chunk.shape[-1] == X.shape[-1]))
        return off_default_device(chunk)

    expected = xica.auxica(X)
    monkeypatch.setattr("xica._core.chunks.load", load)
    monkeypatch.setattr("xica._core.chunks.chunk_bytes", lambda *_: 5 * X[0].nbytes // 2)
    result = xica.auxica(X, init=expected)
    assert loaded == [1, 2, 2]
    assert isinstance(result.demixing, np.ndarray)
    np.testing.assert_allclose(result.sources, expected.sources, atol=1e-8)


def test_host_input_on_the_gpu(cupy, monkeypatch):
    monkeypatch.setattr(backends, "_gpu_memory", lambda _: 40 * X[0].nbytes)
    result = xica.auxica(X, backend="cupy")
    assert isinstance(result.sources, np.ndarray)
    np.testing.assert_allclose(result.sources, xica.auxica(X).sources, atol=1e-3)
