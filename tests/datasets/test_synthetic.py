import numpy as np
import pytest
import scipy.stats

import xica
from tests.support.checks import DTYPES
from xica._core.backends import to_numpy


@pytest.fixture(params=["numpy", "cupy"])
def backend(request):
    if request.param == "cupy":
        request.getfixturevalue("cupy")
    return request.param


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("kind", "active", "cdf"),
    [
        ("stationary", 1, scipy.stats.expon.cdf),
        ("sparse", 0.25, scipy.stats.expon.cdf),
        ("heavy_tailed", 1, lambda r: np.arctan(r) / np.arctan(1000)),
    ],
)
def test_sources_have_the_papers_densities(backend, kind, active, cdf, dtype):
    values = to_numpy(xica.datasets.sources(kind, (50_000,), dtype=dtype, seed=1, backend=backend))
    nonzero = values[values != 0]
    assert values.dtype == dtype
    assert len(nonzero) / len(values) == pytest.approx(active, abs=0.01)
    assert scipy.stats.kstest(abs(nonzero), cdf).pvalue > 1e-3
    assert abs(np.mean(np.sign(nonzero))) < 0.03
    assert abs(np.mean(np.sign(nonzero) ** 2)) == pytest.approx(float(np.isrealobj(values)), abs=0.03)


@pytest.mark.parametrize("dtype", DTYPES)
def test_mixture_is_seeded_with_unit_variance_mixing(backend, dtype):
    options = {"n_trials": 2000, "n_channels": 4, "dtype": dtype, "seed": 3, "backend": backend}
    first, second = (xica.datasets.mixture("sparse", 3, 10, **options) for _ in range(2))
    assert (first.signals.shape, first.signals.dtype) == ((2000, 4, 10), dtype)
    np.testing.assert_array_equal(to_numpy(first.signals), to_numpy(second.signals))
    np.testing.assert_allclose(
        to_numpy(first.images(2).sum(axis=1)), to_numpy(first.signals[:, 2]), atol=1e-5
    )
    assert to_numpy(first.mixing).var() == pytest.approx(1, abs=0.03)


def test_unknown_kind_is_explained():
    with pytest.raises(ValueError, match="Choose from 'stationary'"):
        xica.datasets.mixture("gaussian", 2)
