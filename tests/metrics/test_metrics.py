import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import xica
from tests.support.checks import mixture
from xica._core.backends import to_numpy
from xica.metrics.assignment import assign


@pytest.mark.parametrize("size", [1, 2, 3, 5, 6, 10, 11])
def test_assignment_matches_scipy(convert, size):
    scores = np.random.default_rng(size).standard_normal((30, size, size))
    scores[::2] += 9 * np.eye(size)[::-1]  # As after a separation.
    expected = [linear_sum_assignment(matrix, maximize=True)[1] for matrix in scores]
    np.testing.assert_array_equal(to_numpy(assign(convert(scores))), expected)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_snr_is_the_mean_ratio_under_the_best_order(convert, dtype):
    truth, noise = (mixture(dtype=dtype, n_trials=4, seed=seed).sources for seed in (0, 1))
    noise = noise * np.array([[0.1], [0.01], [0.001]], "f4")
    expected = np.mean(10 * np.log10(np.sum(abs(truth) ** 2, -1) / np.sum(abs(noise) ** 2, -1)), axis=-1)
    estimates, truth = (truth + noise)[:, [2, 0, 1]], convert(truth)
    np.testing.assert_allclose(to_numpy(xica.metrics.snr(convert(estimates), truth)), expected, atol=1e-3)
    rescaled = xica.metrics.snr(convert(-7 * estimates), truth, rescale=True)
    np.testing.assert_allclose(to_numpy(rescaled), expected, atol=0.05)
    assert to_numpy(xica.metrics.best_permutation(convert(-estimates), truth)).tolist() == [[1, 2, 0]] * 4


def test_snr_of_perfect_and_of_missing_estimates():
    truth = mixture().sources
    assert 150 < xica.metrics.snr(truth, truth) < np.inf
    assert xica.metrics.snr(0 * truth, truth, rescale=True) == 0


def test_amari_index(convert):
    gains = np.array([[[0, -2.0], [3, 0]], [[1, 1], [1, 1]], [[1, 0.5], [0, 2]], [[0, 0], [0, 0]]])
    index = xica.metrics.amari_index(convert(gains), convert(np.eye(2)))
    np.testing.assert_allclose(to_numpy(index), [0, 1, (0.5 + 0.25) / 4, 1])


def test_bad_input_is_explained():
    truth = mixture().sources
    with pytest.raises(ValueError, match="one shape"):
        xica.metrics.snr(truth[:2], truth)
    with pytest.raises(ValueError, match="estimates holds NaN at channel 0, sample 0"):
        xica.metrics.snr(truth * np.nan, truth)
    with pytest.raises(ValueError, match="silent"):
        xica.metrics.snr(truth, 0 * truth)
    with pytest.raises(ValueError, match="demixing must be"):
        xica.metrics.amari_index(np.eye(2), np.eye(3))
