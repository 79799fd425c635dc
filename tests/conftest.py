"""Every way that a call can run, and the folder of real recordings."""

import dataclasses
import os
import pathlib

import numpy as np
import pytest

import xica
from tests.support import emulator
from xica._core.backends import require_cupy, to_numpy
from xica._kernels.wide import WideKernels

PATHS = ["numpy-reference", "numpy-fused", "strict-reference", "cupy-reference", "cupy-fused"]
# On array-api-strict, the many small steps of learning densities take these files several minutes.
SLOW_WHEN_STRICT = {"test_artefacts", "test_auto", "test_components", "test_learned"}


class GpuModule(pytest.Module):
    """CUDA machines lack many of the packages that only tests import. That must not stop the other tests."""

    def collect(self):
        try:
            return super().collect()
        except self.CollectError as error:
            cause = error.__cause__
            if isinstance(cause, ModuleNotFoundError) and cause.name.split(".")[0] not in ("xica", "tests"):
                pytest.skip(f"{self.nodeid} needs {cause.name}")
            raise


def pytest_pycollect_makemodule(module_path, parent):
    is_gpu_run = parent.config.option.markexpr.startswith("gpu")
    return GpuModule.from_parent(parent, path=module_path) if is_gpu_run else None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if "cupy" in item.fixturenames or any(str(value).startswith("cupy") for value in parameters):
            item.add_marker("gpu")
        if any(str(value).startswith("emulated") for value in parameters):
            item.add_marker("slow")
        if item.path.stem in SLOW_WHEN_STRICT and any(
            str(value).startswith("strict") for value in parameters
        ):
            item.add_marker("slow")


@pytest.fixture(scope="session", autouse=True)
def kernel_cache(pytestconfig, tmp_path_factory):
    """The tests' own, so that they never touch the user's. It lasts between runs, unless pytest's is off."""
    cache = getattr(pytestconfig, "cache", None)
    folder = cache.mkdir("xica") if cache else tmp_path_factory.mktemp("xica")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XICA_CACHE_DIR", str(folder))
        yield folder


@pytest.fixture
def cupy():
    try:
        return require_cupy()
    except xica.BackendError:
        if os.environ.get("XICA_REQUIRE_GPU"):
            raise
        pytest.skip("needs a GPU: run ci/gpu on a machine that has one")


@dataclasses.dataclass
class Path:
    """Runs a call with one array library and one kind of kernels, and gives its result in NumPy."""

    convert: object
    kernels: str

    def __call__(self, X, *args, method="auto", **options):
        if method in ("fastica", "natural_gradient"):
            separate = getattr(xica, method)
        else:
            separate, options["method"] = xica.auxica, method
        X = self.convert(X)
        result = separate(X, *args, kernels=self.kernels, **options)
        assert result.kernels == self.kernels
        arrays = {name: value for name, value in vars(result).items() if not isinstance(value, str)}
        assert all(type(array) is type(X) and array.device == X.device for array in arrays.values())
        return dataclasses.replace(result, **{name: to_numpy(array) for name, array in arrays.items()})


def read_only(array):
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


def off_default_device(array):
    """Here array-api-strict refuses both non-standard calls and silent copies to the host."""
    strict = pytest.importorskip("array_api_strict")
    return strict.asarray(array, device=strict.Device("device1"))


@pytest.fixture(params=PATHS)
def run(request, monkeypatch):
    library, kernels = request.param.split("-")
    if library == "emulated":
        emulator.require_compiler()
        monkeypatch.setattr("xica._kernels._compilers", lambda _: (emulator.emulated_kernels(), WideKernels))
    if library == "cupy":
        return Path(request.getfixturevalue("cupy").asarray, kernels)
    return Path(off_default_device if library == "strict" else read_only, kernels)


@pytest.fixture(params=["numpy", "strict", "cupy"])
def convert(request):
    if request.param == "cupy":
        return request.getfixturevalue("cupy").asarray
    return off_default_device if request.param == "strict" else read_only


@pytest.fixture
def data_dir():
    if "XICA_DATA_DIR" not in os.environ:
        pytest.skip("needs the real recordings: set XICA_DATA_DIR")
    return pathlib.Path(os.environ["XICA_DATA_DIR"])
