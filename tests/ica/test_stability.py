import numpy as np
import pytest

import xica
from tests.support.checks import mixture
from xica._core.backends import to_numpy


@pytest.mark.parametrize("kernels", ["auto", "reference"])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_bootstrap_tells_sources_from_noise(convert, dtype, kernels):
    trial = mixture(6, 2000, dtype=dtype)
    sources = np.vstack([trial.sources[:2], xica.datasets.random_mixing((4, 2000), dtype=dtype, seed=1)])
    with pytest.warns(xica.IdentifiabilityWarning):
        found = xica.stability(convert(trial.mixing @ sources), 12, bootstrap=True, kernels=kernels)
    scores, is_real = to_numpy(found.scores), to_numpy(found.result.identifiable)
    assert is_real.sum() == 2
    assert scores[is_real].min() > 0.97
    assert scores[~is_real].max() < 0.95
    assert repr(found) == "Stability(2 of 6 components above 0.95, 12 runs)"


def test_restarts_of_an_easy_problem_agree():
    X = mixture(n_channels=5).signals
    found = xica.stability(X, 7, n_components=3)
    assert found.correlations.shape == (7, 3)
    np.testing.assert_allclose(found.scores, 1, atol=1e-4)


def test_unfinished_runs_are_reported():
    with pytest.warns(xica.ConvergenceWarning) as caught:
        found = xica.stability(mixture().signals, 5, max_iter=1)
    assert "5 of 5 runs" in str(caught[-1].message)
    assert found.scores.max() < 0.99


def test_a_batch_is_refused():
    with pytest.raises(ValueError, match="one problem"):
        xica.stability(mixture(n_trials=2).signals)
