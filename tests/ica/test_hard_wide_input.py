"""Hard input again, with more than 8 channels, which take other kernels."""

import numpy as np
import pytest

import xica
from tests.support.checks import mixture, worst_correlation

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("dtype", ["float32", "complex128"])]


@pytest.fixture
def trial(dtype):
    """Long enough for the tiled pass, and mixed by a rotation so that no source is faint."""
    drawn = mixture(10, 14_000, dtype=dtype)
    return np.linalg.qr(drawn.mixing)[0] @ drawn.sources, drawn.sources


def test_units_and_offsets_do_not_matter(run, trial):
    X, _ = trial
    expected = run(X, center=True).sources
    uneven = np.geomspace(1e-8, 1e8, 10)[:, None]
    for changed in (1e-13 * X, 1e20 * X, uneven * X, X + 1e6):
        assert worst_correlation(run(changed.astype(X.dtype), center=True).sources, expected) > 0.99


def test_singular_problems_harm_no_other(run, trial):
    X, truth = trial
    with pytest.warns(xica.RankWarning):
        result = run(np.stack([X - X.mean(axis=0), X, 0 * X]))
    assert result.rank.tolist() == [9, 10, 0]
    np.testing.assert_allclose(result.sources[1], run(X).sources, atol=1e-2)
    assert worst_correlation(result.sources[1], truth) > 0.99


def test_bad_samples_are_named(run, trial, recwarn):
    X, _ = trial
    X[3, 777] = 1e5
    assert run(X, max_iter=100, reject=False).outlier == 777
    assert "sample 777" in str(recwarn.pop(xica.OutlierWarning).message)
    X[3, 777] = np.nan
    with pytest.raises(ValueError, match="NaN at channel 3, sample 777"):
        run(X)


def test_gaussian_sources_are_reported(run, trial, dtype):
    _, sources = trial
    sources[:2] = xica.datasets.random_mixing((2, 14_000), dtype=dtype, seed=1)
    with pytest.warns(xica.IdentifiabilityWarning):
        assert run(sources).identifiable.sum() == 8
