"""Traced formulas against NumPy."""

import concurrent.futures
import functools
import multiprocessing
from unittest import mock

import numpy as np
import pytest

import xica
from tests.support import emulator
from tests.support.checks import mixture
from xica._core.backends import to_numpy
from xica._core.control import scan
from xica._core.samples import average, correlation, weighted_covariances
from xica._kernels import cpu, cuda
from xica._kernels.cpu import native
from xica._kernels.fused import FusedKernels


@pytest.fixture(params=["this-cpu", "avx2-width", "sse-width", "emulated", "cupy"])
def evaluate(request):
    convert = np.asarray
    if request.param == "cupy":
        convert, kernels = request.getfixturevalue("cupy").asarray, cuda.cuda_kernels()
    elif request.param == "emulated":
        emulator.require_compiler()
        kernels = emulator.emulated_kernels()
    else:
        registers = {"this-cpu": native.vector_registers(), "avx2-width": (32, 16), "sse-width": (16, 16)}
        kernels = FusedKernels(cpu.CpuTarget(*registers[request.param]))

    def run(formula, signals, *values):
        signals = None if signals is None else convert(signals)
        return [to_numpy(array) for array in kernels.run(formula, signals, *map(convert, values))]

    return run


def elementary(xp, _, x):
    return xp.tanh(x), xp.tanh(x) / x, xp.exp(x), xp.log(xp.abs(x)), xp.log1p(xp.abs(x)), xp.log(x - x)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_elementary_functions_hold_the_dtypes_precision(evaluate, dtype):
    x = np.concatenate([np.geomspace(1e-30, 1e30, 300), np.linspace(1e-3, 25, 1500)]).astype(dtype)
    x = np.concatenate([x, -x])
    with np.errstate(all="ignore"):
        expected = [value.astype(dtype) for value in elementary(np, None, x.astype(np.longdouble))]
    precision = np.finfo(dtype)
    for actual, wanted in zip(evaluate(elementary, None, x), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=8 * precision.eps, atol=2 * precision.tiny)


def covariances(xp, signals, shift):
    return (average(signals, lambda x, s: weighted_covariances(xp, x + s, xp.abs(x) + 1), shift),)


@pytest.mark.parametrize(("n_channels", "dtype"), [(2, "float32"), (5, "complex128")])
def test_every_sample_counts_once(evaluate, n_channels, dtype):
    for n_samples in (1, 3, 16, 17, 47, 321, 2048, 2049, 5120, 5121, 10301):
        x = mixture(n_channels, n_samples, dtype=dtype, n_trials=2).signals
        shift = x[..., :1] / 2
        expected = np.einsum("bkt,bit,bjt->bkij", abs(x) + 1.0, x + shift, (x + shift).conj(), dtype=complex)
        [actual] = evaluate(covariances, x, shift)
        tolerance = 100 * np.finfo(dtype).eps * abs(expected).max()
        np.testing.assert_allclose(actual * n_samples, expected, atol=tolerance)


def eigh(xp, _, matrix):
    return xp.linalg.eigh(matrix)


@pytest.mark.parametrize("size", [1, 2, 5, 8])
def test_traced_eigh(evaluate, size):
    A = xica.datasets.random_mixing((70, size, size), seed=0)
    A = A + A.conj().mT
    values, vectors = evaluate(eigh, None, A)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(A), atol=1e-12)
    np.testing.assert_allclose(A @ vectors, vectors * values[:, None], atol=1e-10)


def separate(X):
    return xica.auxica(X, method="auxica1", max_iter=5, tol=0, kernels="fused").sources


@pytest.mark.parametrize(("n_trials", "n_samples"), [(300, 1000), (1, 400_001)])
def test_thread_count_changes_no_bit(monkeypatch, n_trials, n_samples):
    X = mixture(3, n_samples, dtype="complex64", n_trials=n_trials).signals
    expected = separate(X)
    for n_threads in (1, 5):
        monkeypatch.setenv("OMP_NUM_THREADS", str(n_threads))
        np.testing.assert_array_equal(separate(X), expected)
    np.testing.assert_array_equal(separate(X[-1]), expected[-1])


def test_large_strided_input_is_copied_in_pieces(monkeypatch):
    X = mixture(n_samples=5001).signals
    monkeypatch.setattr("xica._core.sizes.HOST_CHUNK_BYTES", 1000)
    monkeypatch.setattr("xica._core.sizes.LARGEST_COPY_BYTES", 100_000)
    np.testing.assert_array_equal(separate(np.asfortranarray(X)), separate(X))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:.*JAX is multithreaded")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_calls_from_threads_and_forked_workers():
    inputs = [mixture(n_trials=200, seed=seed).signals for seed in range(4)]
    expected = list(map(separate, inputs))
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(separate, inputs)), expected)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        np.testing.assert_array_equal(pool.map_async(separate, inputs).get(60), expected)


def doubled(xp, _, x):
    return (2 * x,)


def test_cache_survives_damage_and_an_unwritable_folder(monkeypatch, tmp_path):
    def compile_afresh(folder):
        monkeypatch.setenv("XICA_CACHE_DIR", str(folder))
        kernels = FusedKernels(cpu.CpuTarget(*native.vector_registers()))
        assert kernels.run(doubled, None, np.array([21.0]))[0] == 42

    cpu.cpu_kernels().run(doubled, None, np.ones(1))  # The skeleton is loaded once in a process.
    compile_afresh(tmp_path)
    [entry] = tmp_path.iterdir()
    whole, first_file = entry.read_bytes(), entry.stat().st_ino
    compile_afresh(tmp_path)
    assert entry.stat().st_ino == first_file
    entry.write_bytes(whole[:100])
    compile_afresh(tmp_path)
    assert entry.read_bytes() == whole
    compile_afresh(entry / "below-a-file")


def test_a_users_function_is_never_filed_by_name():
    X = mixture().signals
    for knee in (0.1, 5.0):
        scope = {"__name__": "script"}
        exec(f"value = lambda xp, r: xp.sqrt(r**2 + {knee})\nweight = lambda xp, r: 1 / value(xp, r)", scope)
        options = {
            "contrast": xica.Contrast(scope["value"], scope["weight"]),
            "method": "iss",
            "max_iter": 3,
            "tol": 0,
        }
        fused, plain = (xica.auxica(X, kernels=name, **options).sources for name in ("fused", "reference"))
        np.testing.assert_allclose(fused, plain, atol=1e-8)


def looped(xp, signals, matrices):
    """A loop in a loop, a pass in a loop, and values from outside both."""
    shift = xp.sum(matrices, axis=-3)

    def step(state, matrix):
        total, count = state
        mean = average(signals, lambda x, m: correlation(xp, m @ x, x), matrix + total)
        return scan(xp, lambda inner: xp.tanh(inner @ matrix + shift), mean, times=3), count + 1

    return scan(xp, step, (xp.zeros_like(shift), xp.zeros_like(shift)), matrices)


@pytest.mark.parametrize("longest_unrolled", [0, 10**6])
def test_loops_give_what_array_code_does(evaluate, monkeypatch, longest_unrolled):
    monkeypatch.setattr("xica._core.sizes.LONGEST_UNROLLED_LOOP", longest_unrolled)
    rng = np.random.default_rng(0)
    x, matrices = rng.normal(size=(21, 2, 50)), rng.normal(size=(21, 4, 2, 2)) / 3
    formula = functools.partial(looped)  # A new one, which no earlier test has compiled.
    np.testing.assert_allclose(evaluate(formula, x, matrices), looped(np, x, matrices), atol=1e-12)


@pytest.fixture
def broken_compiler(monkeypatch):
    monkeypatch.setattr("xica._kernels._failures", {})
    monkeypatch.setattr(
        "xica._kernels.cpu.plan.object_code", mock.Mock(side_effect=RuntimeError("LLVM ERROR"))
    )
    monkeypatch.setattr(cpu.cpu_kernels(), "_loaded", {})
    monkeypatch.setattr("xica._kernels.fused.cached_by_name", lambda _, make: make())


def test_a_failing_compiler_is_reported_once_and_array_code_runs(broken_compiler):
    X = mixture(n_trials=50).signals
    with pytest.warns(RuntimeWarning, match="plain array code.*LLVM ERROR") as caught:
        results = [xica.auxica(X), xica.auxica(X), xica.auxica(mixture(20, 2000).signals)]
    assert len(caught) == 1
    assert {result.kernels for result in results} == {"reference"}
    np.testing.assert_array_equal(results[0].sources, xica.auxica(X, kernels="reference").sources)
    assert len(xica.run_trials("auxica1", "sparse", 2, n_trials=3, backend="numpy", progress=False)) == 3
    with pytest.raises(RuntimeError, match="LLVM ERROR"):
        xica.auxica(X, kernels="fused")


@pytest.mark.parametrize("separate", [xica.auxica, functools.partial(xica.auxica, method="iss"), xica.ilrma])
def test_a_second_call_loads_no_kernel(separate, monkeypatch):
    X = mixture(2, 300, dtype="complex64", n_trials=3).signals
    first = separate(X, max_iter=2, tol=0)
    monkeypatch.setattr(FusedKernels, "_compile", None)
    np.testing.assert_array_equal(separate(X, max_iter=2, tol=0).sources, first.sources)
