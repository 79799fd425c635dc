"""Every public call that takes `backend` agrees with the CPU on CuPy, from host and device input."""

import functools
import importlib
import inspect
import pkgutil

import numpy as np
import pytest

import xica
from tests.support import lessons
from tests.support.audio import RATE, scene
from tests.support.checks import mixture
from xica import concepts, datasets, estimators
from xica._core.backends import to_numpy

CALLS = {}


def call(function, error=1e-5):
    """Register ``compute(function, put)``, which gives an array. `put` moves an input into place."""

    def register(compute):
        CALLS[function] = compute, error
        return compute

    return register


def signals():
    return mixture(2, 600, "sparse").signals


def spectra():
    rng = np.random.default_rng(0)
    sources = rng.normal(size=(4, 2, 200, 2)) @ [1, 1j] * rng.exponential(size=(2, 200))
    return rng.normal(size=(4, 2, 2)) @ sources


def lines():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 2))
    return x, x[:, :1] * rng.choice([-2, 2], (200, 1), p=[0.3, 0.7]) + 0.3 * rng.normal(size=(200, 1))


def blobs():
    return np.repeat([[-4.0], [3.0]], 30, axis=0) + np.random.default_rng(0).normal(size=(60, 1))


@functools.cache
def lesson():
    return lessons.shapes(("colour",), 60, n_tests=5)


@call(xica.auxica, 1e-3)
@call(xica.fastica, 1e-3)
@call(xica.natural_gradient, 1e-3)
def ica(function, put):
    return function(put(signals())).sources


@call(xica.stability, 1e-3)
def stability(function, put):
    return function(put(signals()), 3).correlations


@call(xica.auxiva)
@call(xica.ilrma)
def iva(function, put):
    return function(put(spectra()), max_iter=5, tol=0).project_back()


@call(xica.separate, 1e-2)
def separate(function, put):
    return function(put(scene(seconds=3).audio), RATE).sources


@call(xica.wpe)
def wpe(function, put):
    return function(put(spectra()))


@call(xica.cacgmm)
def cacgmm(function, put):
    return function(put(spectra()), 3, n_iter=5).masks


@call(xica.StreamSeparator, 1e-2)
def stream(function, put):
    return function(2, RATE, window_ms=32).process(put(scene(seconds=1).audio))


@call(xica.cca)
def cca(function, put):
    return function(*map(put, lines())).x_weights


@call(xica.regression_mixture)
def regression_mixture(function, put):
    return function(*map(put, lines()), 2).coef


@call(xica.rbbm)
def rbbm(function, put):
    return function(put(blobs()), 2, 0.5).centers


@call(xica.rbbm_path)
def rbbm_path(function, put):
    return function(put(blobs()), 2, [0.01, 0.5], split_tol=1).centers


@call(xica.rbbm_bias)
def rbbm_bias(function, put):
    return function(put(blobs()), 2, [0.5], 30, n_trials=10).bias


@call(concepts.image_features, 1e-4)
def image_features(function, put):
    return function(put(lesson().test_images))


@call(concepts.speech_features, 1e-3)
def speech_features(function, put):
    return function([put(wave) for wave in lesson().utterances[:3]], lesson().sample_rate)


@call(xica.learn_concepts, 1e-2)
def learn_concepts(function, put):
    images, waves = put(np.stack(lesson().images)), [put(wave) for wave in lesson().utterances]
    return function(images, waves, lesson().sample_rate).correlations


@call(xica.ConceptModel.recall)
def recall(function, put):
    model = xica.learn_concepts(lesson().images, lesson().utterances, lesson().sample_rate)
    return function(model, put(lesson().test_images))


@pytest.mark.parametrize("where", ["host", "device"])
@pytest.mark.parametrize("function", CALLS, ids=lambda function: function.__qualname__)
def test_call_agrees_with_the_cpu(cupy, function, where):
    (compute, error), put = CALLS[function], np.asarray if where == "host" else cupy.asarray
    expected = compute(functools.partial(function, backend="numpy"), np.asarray)
    found = on_the_gpu(cupy, compute, functools.partial(function, backend="cupy"), put)
    assert type(found) is type(put(expected))
    assert_close(found, expected, error)


ESTIMATORS = {
    estimators.AuxICA: ({}, lambda: [signals().T], "transform"),
    estimators.CCA: ({"n_components": 1}, lines, "transform"),
    estimators.RBBM: ({"n_centers": 2, "beta": 0.5}, lambda: [blobs()], "score_samples"),
    estimators.RegressionMixture: ({"n_components": 2, "random_state": 0}, lines, "predict"),
}


@pytest.mark.parametrize("where", ["host", "device"])
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_estimator_agrees_with_the_cpu(cupy, estimator, where):
    options, make_tables, method = ESTIMATORS[estimator]

    def compute(backend, put):
        tables = [put(table) for table in make_tables()]
        return getattr(estimator(backend=backend, **options).fit(*tables), method)(tables[0])

    found = on_the_gpu(cupy, compute, "cupy", np.asarray if where == "host" else cupy.asarray)
    assert_close(found, compute("numpy", np.asarray), 1e-3)


# These take no arrays. Backends draw different numbers, so only their distributions agree.
DRAWS = {
    datasets.sources: lambda draw: draw("sparse", (2, 20_000)),
    datasets.random_mixing: lambda draw: draw((400, 10, 10)),
    datasets.mixture: lambda draw: draw("sparse", 2, 20_000).sources,
}


@pytest.mark.parametrize("function", DRAWS)
def test_draws_have_the_moments_of_the_cpu(cupy, function):
    expected, found = (
        DRAWS[function](functools.partial(function, seed=0, backend=b)) for b in ("numpy", "cupy")
    )
    assert (type(found), found.shape, found.dtype) == (cupy.ndarray, expected.shape, expected.dtype)
    for power in (1, 2):
        assert np.mean(abs(found.get()) ** power) == pytest.approx(np.mean(abs(expected) ** power), rel=0.1)


TRIALS = {
    xica.run_trials: lambda run: run("auxica1", "sparse", 2, 500, n_trials=4, progress=False)[
        "snr"
    ].to_numpy(),
    xica.trials.regenerate: lambda regenerate: regenerate("sparse", 2, 500, 3).signals,
}


@pytest.mark.parametrize("function", TRIALS)
def test_trials_agree_with_the_cpu(cupy, function):
    found = on_the_gpu(cupy, TRIALS[function], functools.partial(function, backend="cupy"))
    assert_close(found, TRIALS[function](functools.partial(function, backend="numpy")), 1e-3)


def on_the_gpu(cupy, compute, *arguments):
    """A call that ignored `backend` would agree with the CPU too, but would allocate nothing on the GPU."""
    sizes = []

    def allocate(size):
        sizes.append(size)
        return cupy.get_default_memory_pool().malloc(size)

    with cupy.cuda.using_allocator(allocate):
        found = compute(*arguments)
    assert sizes
    return found


def assert_close(found, expected, error):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert np.linalg.norm(to_numpy(found) - expected) <= error * np.linalg.norm(expected) != 0


def public_callables():
    packages = [xica.__name__, *(found.name for found in pkgutil.iter_modules(xica.__path__, "xica."))]
    for module in (importlib.import_module(name) for name in packages if "._" not in name):
        for value in (getattr(module, name) for name in getattr(module, "__all__", ())):
            if inspect.isfunction(value):
                yield value
            elif inspect.isclass(value) and not issubclass(value, BaseException):
                yield value
                methods = inspect.getmembers(value, inspect.isfunction)
                yield from (method for name, method in methods if not name.startswith("_"))


def test_no_call_is_forgotten():
    taking_backend = {
        value for value in public_callables() if "backend" in inspect.signature(value).parameters
    }
    passing_it_on = {xica.stability}
    assert taking_backend | passing_it_on == {*CALLS, *ESTIMATORS, *DRAWS, *TRIALS}
