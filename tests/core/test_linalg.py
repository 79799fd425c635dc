import numpy as np
import pytest
import scipy.linalg

import xica
from xica._core import linalg


def matrices(size, count=20):
    return xica.datasets.random_mixing((count, size, size), seed=size)


@pytest.mark.parametrize("size", [1, 2, 3, 7, 33])
def test_cholesky_matches_lapack_and_spares_the_rest_of_the_stack(size):
    A = matrices(size)
    stack = A @ A.conj().mT + np.eye(size)
    stack[0] *= -1
    with np.errstate(invalid="ignore"):
        factor, inverse = linalg.cholesky(np, stack)
    assert np.isnan(factor[0]).any()
    np.testing.assert_allclose(factor[1:], np.linalg.cholesky(stack[1:]), atol=1e-11)
    np.testing.assert_allclose(inverse[1:], np.linalg.inv(factor[1:]), atol=1e-11)


@pytest.mark.parametrize("condition", [1, 1e3, 1e6])
def test_orthogonalise_gives_the_polar_factor(condition):
    left, _, right = np.linalg.svd(matrices(5))
    stack = left * np.geomspace(1, condition, 5) @ right
    expected = [scipy.linalg.polar(matrix)[0] for matrix in stack]
    np.testing.assert_allclose(linalg.orthogonalise(np, stack), expected, atol=1e-8)


@pytest.mark.parametrize("gap", [1, 1e-15, 0])
def test_rotation_diagonalises_however_close_the_eigenvalues(gap):
    A = matrices(2)
    stack = np.eye(2) + gap * (A + A.conj().mT)
    R = linalg.diagonalising_rotation(np, stack)
    np.testing.assert_allclose(R.conj().mT @ R - np.eye(2), 0, atol=1e-15)
    np.testing.assert_allclose((R.conj().mT @ stack @ R)[:, 0, 1], 0, atol=1e-14)


def test_sorting_matrix_is_stable():
    P = linalg.sorting_matrix(np, np.array([[2.0, 1, 2, 0]]))
    assert (np.arange(4) @ P).tolist() == [3, 1, 0, 2]


@pytest.mark.parametrize("count", [1, 4000])
def test_merged_rows_have_a_finite_inverse(count):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(count, 1, 6)) + 1e-12 * rng.normal(size=(count, 6, 6))
    inverse, log_size = linalg.invert_unit_rows(np, rows / np.linalg.norm(rows, axis=-1, keepdims=True))
    assert np.isfinite(inverse).all()
    assert np.isfinite(log_size).all()
