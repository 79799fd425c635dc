import doctest
import platform
import subprocess
import sys
import tracemalloc
import types

import numpy as np
import pytest

import xica
from tests.support.checks import mixture


def test_all_lists_the_public_names():
    public = {name for name in list(vars(xica)) if not isinstance(getattr(xica, name), types.ModuleType)}
    modules = {"datasets", "estimators", "metrics", "plot", "trials"}
    assert {name for name in public if name[0] != "_"} | modules == set(xica.__all__)


def test_small_problem_loads_no_heavy_library():
    script = (
        "import sys, xica; xica.auxica(xica.datasets.mixture('sparse', 3).signals);"
        "print(*{'cupy', 'scipy', 'matplotlib', 'pandas', 'sklearn', 'xica.mixtures'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


@pytest.mark.parametrize(
    "module",
    [
        xica.separation.ica,
        xica.separation.models.contrast,
        xica.separation.iva,
        xica.audio.api,
        xica.audio.echo,
        xica.audio.masking,
        xica.audio.streaming,
        xica.audio.transform,
    ],
)
def test_docstring_examples(module):
    outcome = doctest.testmod(module)
    assert outcome.attempted > 0
    assert outcome.failed == 0


@pytest.mark.parametrize("kernels", ["auto", "reference"])
@pytest.mark.parametrize(
    ("n_trials", "n_sources", "n_samples"), [(3200, 4, 1000), (1, 4, 3_200_000), (1, 32, 400_000)]
)
@pytest.mark.slow
def test_memory_beside_100_megabytes_of_input(kernels, n_trials, n_sources, n_samples):
    X = mixture(n_sources, n_samples, n_trials=n_trials).signals
    xica.auxica(np.copy(X[:100, :, :30_000]), max_iter=1, tol=0, kernels=kernels)
    tracemalloc.start()
    xica.auxica(X, max_iter=1, tol=0, kernels=kernels)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.6 * X.nbytes  # The sources, and with many channels a single-precision copy.


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="It concerns glibc's allocator.")
def test_a_new_process_reuses_the_memory_of_its_passes():
    script = """
import resource, xica
X = xica.datasets.mixture("stationary", 9, 10_000, dtype="float64", seed=0).signals
xica.auxica(X)
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
xica.auxica(X)
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""
    page_faults = int(subprocess.check_output([sys.executable, "-c", script]))
    assert page_faults < 2000  # About 15,000 if each pass gets new pages.


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="It concerns glibc's allocator.")
def test_importing_leaves_the_allocator_as_it_was():
    """glibc maps a large block on its own, until a larger one has been freed."""
    script = """
import ctypes, xica
malloc = ctypes.CDLL(None).malloc
malloc.restype = ctypes.c_void_p
print(ctypes.c_size_t.from_address(malloc(2**22) - 8).value & 2)
"""
    assert int(subprocess.check_output([sys.executable, "-c", script])) == 2  # The flag of a mapped block.
