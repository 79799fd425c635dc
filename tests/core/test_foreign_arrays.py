"""Every public call that takes arrays: from JAX or Dask, under autocast, and on a GPU that is not current."""

import dataclasses
import functools
import sys
import types

import array_api_compat
import numpy as np
import pytest

import xica
from tests.support import lessons
from tests.support.checks import mixture
from xica._core import backends
from xica._core.backends import to_numpy

pytestmark = pytest.mark.filterwarnings("ignore::xica.ConvergenceWarning", "ignore::xica.ConceptWarning")

TRIAL = mixture(2, 500, dtype="float32", n_trials=4)
SPECTRA = mixture(2, 200, dtype="complex64", n_trials=9).signals
TALK = mixture(2, 8000, kind="sparse", dtype="float32")
AUDIO = TALK.mixing @ (TALK.sources * np.float32(np.arange(8000) // [[1300], [1900]] % 2 + 0.05))
TABLE = np.ascontiguousarray(mixture(3, 100, dtype="float32").signals.T)
X, Y = TABLE[:, :2], TABLE[:, 2:]
FIXED = {"method": "auxica1", "max_iter": 3, "tol": 0}


def used(result, signals):
    sources = result.transform(signals)
    return result.sources, sources, result.inverse_transform(sources), result.project_back()


def stability(to):
    found = xica.stability(to(TRIAL.signals[0]), 3, bootstrap=True, **FIXED)
    return found.scores, found.correlations, found.result.sources


def transforms(to):
    spectra = xica.stft(to(AUDIO), 8000, window_ms=32)
    return spectra, xica.istft(spectra, AUDIO.shape[1])


def stream(to):
    separator = xica.StreamSeparator(2, 8000, window_ms=32)
    return separator.process(to(AUDIO[:, :300])), separator.process(to(AUDIO[:, 300:400])), separator.flush()


def cca(to):
    fit = xica.cca(to(X), to(Y))
    return fit.correlations, *fit.transform(to(X), to(Y)), fit.transform_x(to(X)), fit.transform_y(Y=to(Y))


def regression(to):
    fit, x, y = xica.regression_mixture(to(X), to(Y), 1), to(X), to(Y)
    return fit.bic, fit.predict(x), fit.predict_components(x), fit.posterior(x, y), fit.log_density(x, y)


def judged(fit, x):
    return fit.nic, fit.has_nic, *fit.clusters(), fit.predict(x), fit.posterior(x), fit.log_density(x)


def path(to):
    fits = xica.rbbm_path(to(X), 2, [0.01, 0.02], sample_weight=to(np.ones(len(X), "f4")))
    return fits.at(1).centers, *judged(fits.best(), to(X))


def metrics(to):
    estimates, references = to(TRIAL.signals), to(TRIAL.sources)
    return (
        xica.metrics.snr(estimates, references),
        xica.metrics.best_permutation(estimates, references),
        xica.metrics.amari_index(to(TRIAL.mixing), to(TRIAL.mixing)),
    )


@functools.cache
def lesson():
    rng, time = np.random.default_rng(0), np.arange(3000)
    tones = (
        np.sin(time * (0.05 + 0.04 * n)) * np.hanning(3000) + rng.normal(0, 0.01, 3000) for n in range(17)
    )
    takes = {word: [np.float32(tone)] for word, tone in zip(lessons.WORDS, tones, strict=True)}
    return xica.datasets.spoken_digits(n_train=1, n_test=1, size=(32, 32), takes=takes, seed=0)


def concepts(to, **options):
    images, utterances, rate, _, test_images, _ = vars(lesson()).values()
    model = xica.learn_concepts(
        to(np.stack(images)), to(np.stack(utterances)), rate, n_attributes=3, **options
    )
    answers = model.recall(to(test_images[:4]))
    assert answers.device == model.correlations.device
    # The paper's answers hang on rounding where there are so few utterances.
    return [model.correlations[:3] if options else answers]


CALLS = {
    "auxica": lambda to: used(xica.auxica(to(TRIAL.signals), **FIXED), to(TRIAL.signals)),
    "integers": lambda to: [xica.auxica(to((1000 * TRIAL.signals).astype("i2")), **FIXED).sources],
    "auxiva": lambda to: used(xica.auxiva(to(SPECTRA), **FIXED), to(SPECTRA)),
    "stability": stability,
    "transforms": transforms,
    "separate": lambda to: [xica.separate(to(AUDIO), 8000).sources],
    "stream": stream,
    "cca": cca,
    "regression": regression,
    "rbbm": lambda to: judged(xica.rbbm(to(X), 2, 0.01), to(X)),
    "path": path,
    "bias": lambda to: [xica.rbbm_bias(to(X), 2, [0.01], 50, n_trials=5).effective_parameters],
    "concepts": concepts,
    "concepts_by_paper": functools.partial(concepts, method="paper"),
    "metrics": metrics,
    "images": lambda to: [xica.datasets.Mixture(*map(to, dataclasses.astuple(TRIAL))).images()],
}


@functools.cache
def on_numpy(name):
    return CALLS[name](np.asarray)


def assert_as_on_numpy(name, found, like):
    for array, expected in zip(found, on_numpy(name), strict=True):
        assert (type(array), array.device) == (type(like), like.device)
        values = to_numpy(array)
        # JAX has no 64-bit types by default.
        assert values.dtype == expected.dtype or array_api_compat.is_jax_array(array)
        np.testing.assert_allclose(values, expected, atol=1e-3 * float(abs(expected).max()) + 1e-6)


@pytest.mark.parametrize("name", CALLS)
def test_jax(name):
    jnp = pytest.importorskip("jax.numpy")
    assert_as_on_numpy(name, CALLS[name](jnp.asarray), jnp.zeros(1))


@pytest.mark.parametrize("name", CALLS)
def test_tensors_under_autocast(name):
    torch = pytest.importorskip("torch")
    with torch.autocast("cpu"):
        found = CALLS[name](torch.tensor)
        assert torch.is_autocast_enabled("cpu")
    assert_as_on_numpy(name, found, torch.zeros(1))


@pytest.mark.parametrize("name", [name for name in CALLS if name != "images"])
def test_dask_is_refused_by_name(name):
    with pytest.raises(TypeError, match=r"Dask array.*compute"):
        CALLS[name](pytest.importorskip("dask.array").from_array)


@pytest.fixture
def to_second_gpu(cupy):
    if cupy.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("needs a second GPU")

    def move(array):
        with cupy.cuda.Device(1):
            return cupy.asarray(array)

    yield move
    assert cupy.cuda.runtime.getDevice() == 0


@pytest.mark.parametrize("name", CALLS)
def test_gpu_that_is_not_current(name, to_second_gpu):
    assert_as_on_numpy(name, CALLS[name](to_second_gpu), to_second_gpu(X))


@pytest.mark.parametrize("backend", [None, "cupy", "numpy"])
def test_strided_batch_on_a_gpu_that_is_not_current(to_second_gpu, backend):
    batch = TRIAL.signals.reshape(2, 2, 2, -1)
    found = xica.auxica(to_second_gpu(batch).swapaxes(0, 1)[..., ::2], backend=backend, **FIXED).sources
    assert found.device.id == 1
    np.testing.assert_allclose(
        found.get(), xica.auxica(batch.swapaxes(0, 1)[..., ::2], **FIXED).sources, atol=1e-2
    )


def test_nan_on_a_gpu_that_is_not_current_is_named(to_second_gpu):
    with pytest.raises(ValueError, match="NaN at channel 1, sample 0"):
        xica.separate(to_second_gpu(AUDIO * np.float32([[1], [np.nan]])), 8000)


def test_card_that_cupy_cannot_compile_for(monkeypatch):
    class CompileException(Exception):
        pass

    def arange(_):
        raise CompileException("invalid value for --gpu-architecture")

    runtime = types.SimpleNamespace(getDeviceCount=lambda: 1)
    cupy = types.SimpleNamespace(arange=arange, cuda=types.SimpleNamespace(runtime=runtime), ndarray=range)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setattr(backends, "_probe_gpu", backends._probe_gpu.__wrapped__)
    assert backends.resolve_backend("auto") == "numpy"
    with pytest.raises(xica.BackendError, match="gpu-architecture"):
        backends.resolve_backend("cupy")
