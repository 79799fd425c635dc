"""PyTorch tensors as input."""

import numpy as np
import pytest

import xica
from tests.support.checks import RULES, mixture, worst_correlation
from xica._core import backends, tensors

torch = pytest.importorskip("torch")

SIGNALS = mixture(2, dtype="complex128", n_trials=5).signals
AUDIO = mixture(2, 8000, kind="sparse", dtype="float32").signals
TABLE = mixture(3, 100).signals.T
FIXED = {"max_iter": 3, "tol": 0, "kernels": "fused"}
CALLS = {
    "auxica": (lambda X: xica.auxica(X, **FIXED), SIGNALS),
    "fastica": (lambda X: xica.fastica(X, **FIXED), SIGNALS),
    "auxiva": (lambda X: xica.auxiva(X, **FIXED), SIGNALS),
    "ilrma": (lambda X: xica.ilrma(X, init=xica.ilrma(X, **FIXED), **FIXED), SIGNALS),
    "restart": (lambda X: xica.auxica(X, init=xica.auxica(X, **FIXED), **FIXED), SIGNALS),
    "separate": (lambda audio: xica.separate(audio, 8000, kernels="fused"), AUDIO),
    "cca": (lambda X: xica.cca(X[:, :2], X[:, 2]), TABLE),
    "regression_mixture": (lambda X: xica.regression_mixture(X[:, :2], X[:, 2], 2), TABLE),
    "rbbm": (lambda X: xica.rbbm(X, 3, [0.1, 1]), TABLE),
    "rbbm_path": (lambda X: xica.rbbm_path(X, 2, [0.01, 1]), TABLE),
    "rbbm_bias": (lambda X: xica.rbbm_bias(X, 2, [0.01], 50, n_trials=5), TABLE),
}


@pytest.fixture(params=["cpu", "cupy"])
def device(request):
    if request.param == "cpu":
        return "cpu"
    request.getfixturevalue("cupy")
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA build of PyTorch")
    return "cuda"


def assert_same_result(actual, expected, device):
    for name, wanted in vars(expected).items():
        found = getattr(actual, name)
        if not isinstance(wanted, np.ndarray):
            assert name == "_evidence" or found == wanted
            continue
        assert (type(found), found.device.type) == (torch.Tensor, device)
        assert found.numpy(force=True).dtype == wanted.dtype
        if device == "cpu" or name != "n_iter":
            np.testing.assert_allclose(
                found.numpy(force=True), wanted, atol=1e-9 if device == "cpu" else 1e-2
            )


@pytest.mark.parametrize("name", CALLS)
def test_results_are_numpys_as_tensors(name, device):
    call, array = CALLS[name]
    tensor = torch.tensor(array, device=device)
    assert_same_result(call(tensor), call(array), device)
    np.testing.assert_array_equal(tensor.cpu(), array)


def test_no_copy_either_way(device):
    tensor = torch.tensor(SIGNALS, device=device)[1:].mT
    staged = backends.stage(tensor, None)
    assert not isinstance(staged, torch.Tensor)
    back = backends.move_like(staged, tensor)
    assert (back.data_ptr(), back.stride()) == (tensor.data_ptr(), tensor.stride())


@pytest.mark.parametrize(
    "view",
    [
        pytest.param(lambda X: X.conj(), id="conjugated"),
        pytest.param(lambda X: X.conj().imag, id="negated"),
        pytest.param(lambda X: X.mT.contiguous().mT[::2, :, 1::3], id="strided"),
        pytest.param(lambda X: X[0].expand(3, 2, -1), id="expanded"),
    ],
)
def test_views(view, device):
    tensor = view(torch.tensor(SIGNALS, device=device))
    expected = xica.auxica(tensor.numpy(force=True).copy(), **FIXED)
    assert_same_result(xica.auxica(tensor, **FIXED), expected, device)


@pytest.mark.parametrize(("given", "used"), [("bfloat16", "float32"), ("int16", "float64")])
def test_other_dtypes(given, used):
    tensor = torch.tensor(100 * AUDIO).to(getattr(torch, given))
    assert_same_result(xica.auxica(tensor), xica.auxica(tensor.to(getattr(torch, used)).numpy()), "cpu")


@pytest.mark.parametrize("array", [np.arange(3.0)[::-1], np.broadcast_to(2.0, 3), np.float32(2)])
def test_arrays_that_a_tensor_cannot_share(array):
    tensor = backends.move_like(array, torch.zeros(1))
    np.testing.assert_array_equal(tensor, array)
    assert not np.shares_memory(tensor.numpy(), array)


@pytest.mark.parametrize("name", CALLS)
def test_gradients_are_not_dropped_silently(name):
    call, array = CALLS[name]
    tensor = torch.tensor(array, requires_grad=True)
    with pytest.raises(ValueError, match=r"requires gradients.*detach"):
        call(tensor)
    with torch.no_grad():
        assert_same_result(call(tensor), call(array), "cpu")


def test_a_result_applies_to_either_library(device):
    tensor = torch.tensor(SIGNALS, device=device)
    from_tensor, from_array = xica.auxica(tensor), xica.auxica(SIGNALS)
    np.testing.assert_allclose(from_tensor.transform(SIGNALS), from_tensor.sources.cpu(), atol=1e-9)
    sources = from_array.transform(tensor.requires_grad_())
    assert sources.requires_grad
    np.testing.assert_allclose(sources.numpy(force=True), from_array.sources, atol=1e-9)


def test_stream(device):
    def separated(audio):
        separator = xica.StreamSeparator(2, 8000, window_ms=64)
        return separator.process(audio), separator.flush()

    for found, wanted in zip(separated(torch.tensor(AUDIO, device=device)), separated(AUDIO), strict=True):
        np.testing.assert_allclose(found.cpu().numpy(), wanted, atol=0 if device == "cpu" else 1e-2)


@pytest.mark.parametrize("method", ["auto", *RULES])
def test_plain_array_code_serves_a_gpu_without_cupy(method, monkeypatch):
    """PyTorch's `@` does not mix dtypes, and its slices cannot run backwards."""
    monkeypatch.setattr(backends, "_stage_tensor", lambda tensor, _: tensors.plain(tensor))
    trial = mixture(dtype="complex64")
    result = xica.auxica(torch.asarray(trial.signals), method=method)
    assert worst_correlation(result.sources.numpy(), trial.sources) > 0.99
