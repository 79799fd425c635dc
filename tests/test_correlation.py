import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import xica
from tests.support.tables import on_host, read_columns
from xica._core.backends import to_numpy


def tables(n=300, p=5, q=4, batch=(), seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(*batch, n, p))
    return X, X @ rng.normal(size=(*batch, p, q)) / 2 + rng.normal(size=(*batch, n, q))


def cosines(X, Y):
    return np.cos(scipy.linalg.subspace_angles(X - X.mean(axis=0), Y - Y.mean(axis=0)))[::-1]


def test_agrees_with_cancor_of_r(data_dir):
    table = read_columns(data_dir, "life_cycle_savings", "pop15", "pop75", "sr", "dpi", "ddpi")
    assert_allclose(
        xica.cca(table[:, :2], table[:, 2:]).correlations, [0.8247966112, 0.3652761515], atol=1e-10
    )


def test_variates_are_white_and_correlate_in_pairs(convert):
    X, Y = tables(batch=(2, 3))
    result = xica.cca(convert(X), convert(Y))
    u, v = map(to_numpy, result.transform(convert(X), convert(Y)))
    correlations = on_host(result, convert(X)).correlations
    for index in np.ndindex(2, 3):
        assert_allclose(correlations[index], cosines(X[index], Y[index]), atol=1e-12)
        pairs = np.diag(correlations[index])
        expected = np.block([[np.eye(4), pairs], [pairs, np.eye(4)]])
        assert_allclose(np.cov(u[index].T, v[index].T, bias=True), expected, atol=1e-12)
        assert_allclose(u[index], xica.cca(X[index], Y[index]).transform_x(X[index]), atol=1e-10)


@pytest.mark.parametrize("shape", [(300, 5, 4), (50, 20, 24), (20, 60, 30)])
def test_ridge_solves_the_penalised_eigenproblem(convert, shape):
    (X, Y), p = tables(*shape), shape[1]
    R = np.corrcoef(X.T, Y.T) + 0.3 * np.eye(sum(shape[1:]))
    values, vectors = scipy.linalg.eigh(R[:p, p:] @ np.linalg.solve(R[p:, p:], R[p:, :p]), R[:p, :p])
    result = on_host(xica.cca(convert(X), convert(Y), 3, ridge=0.3), convert(X))
    assert_allclose(result.correlations, np.sqrt(values[:-4:-1]), atol=1e-10)
    expected = (X - X.mean(axis=0)) / X.std(axis=0) @ vectors[:, :-4:-1]
    assert_allclose(abs(result.transform_x(X)), abs(expected / expected.std(axis=0)), atol=1e-7)


@pytest.mark.parametrize(("dtype", "condition", "error"), [("float64", 1e8, 1e-7), ("float32", 1e4, 1e-3)])
def test_ill_conditioned_tables(convert, dtype, condition, error):
    X, Y = tables(p=8, q=8)
    Y[:, 0] = X[:, 3]
    turns = np.linalg.qr(np.random.default_rng(1).normal(size=(2, 8, 8))).Q
    mixing = turns[0] * np.geomspace(1, 1 / condition, 8) @ turns[1]
    x, y = (convert((table @ mixing).astype(dtype)) for table in (X, Y))
    correlations = on_host(xica.cca(x, y), x).correlations
    assert correlations.dtype == dtype
    assert_allclose(correlations, cosines(X, Y), atol=error)
    assert (np.diff([1, *correlations, 0]) <= 0).all()


@pytest.mark.parametrize("ridge", [0, 0.1])
@pytest.mark.parametrize(
    "change",
    [
        lambda X: X * 1e-13,
        lambda X: X * 1e20,
        lambda X: (X * 1e20).astype("float32"),
        lambda X: X * np.geomspace(1, 1e8, 5),
        lambda X: X + 1e6,
        lambda X: np.column_stack([X, np.full(len(X), 0.1)]),
        lambda X: np.asfortranarray(X),
        lambda X: X.tolist(),
    ],
)
def test_units_and_form_do_not_matter(change, ridge):
    X, Y = tables()
    expected = xica.cca(X, Y, ridge=ridge).transform_x(X)
    assert_allclose(xica.cca(change(X), Y, ridge=ridge).transform_x(change(X)), expected, atol=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_long_table_with_a_constant_an_offset_and_a_wild_first_row(dtype):
    X, Y = tables(n=100_003)
    X[:, 1], X[0, 3] = 0.1, 1e6
    X = (X + np.array([0, 0, 3e4, 0, 0])).astype(dtype)
    result = xica.cca(X, Y)
    assert result.x_rank == 4
    assert_allclose(result.correlations, cosines(np.delete(X, 1, axis=1).astype(float), Y), atol=1e-9)


def test_dependent_columns_add_no_pair(convert):
    X, Y = tables(p=2)
    wide = convert(np.column_stack([X, X.sum(axis=1), X[:, 0]]))
    result = on_host(xica.cca(wide, convert(Y)), wide)
    assert_allclose(result.correlations, cosines(X, Y), atol=1e-12)
    assert (result.x_rank, result.y_rank, result.status) == (2, 4, xica.Status.CONVERGED)


def test_one_deficient_problem_leaves_the_others_alone():
    X, Y = tables(batch=(3,))
    Y[1, :, 1:] = 7
    with pytest.warns(xica.RankWarning, match=r"1 of 3 problems \(first: 1\).*rank 1"):
        result = xica.cca(X, Y)
    assert result.status.tolist() == [0, xica.Status.RANK_DEFICIENT, 0]
    assert_allclose(result.correlations[1], [*cosines(X[1], Y[1, :, :1]), 0, 0, 0], atol=1e-12)
    assert_allclose(result.correlations[2], cosines(X[2], Y[2]), atol=1e-12)
    assert not result.x_weights[1, :, 1:].any()


def test_chunks_and_backend_change_nothing(convert, monkeypatch):
    X, Y = tables(batch=(5,))
    expected = xica.cca(X, Y[0])
    monkeypatch.setattr("xica._core.chunks.chunk_bytes", lambda *_: 70_000)
    result = on_host(xica.cca(convert(X), Y[0], backend="numpy"), convert(X))
    assert_allclose(result.x_weights, expected.x_weights, atol=1e-12)


def with_entry(table, value):
    table = table.copy()
    table[..., 7, 2] = value
    return table


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, Y: xica.cca(X, Y[1:]), "X has 300 rows and Y has 299"),
        (lambda X, Y: xica.cca(X, with_entry(Y, np.nan)), "Y holds NaN at row 7, column 2"),
        (lambda X, Y: xica.cca([X, with_entry(X, -np.inf)], Y), "infinity at problem 1, row 7, column 2"),
        (lambda X, Y: xica.cca(with_entry(X, np.inf).astype("float32"), Y), "infinity at row 7"),
        (lambda X, Y: xica.cca(with_entry(X, 1e200), Y), "square overflows"),
        (lambda X, Y: xica.cca([X, X], [Y, Y, Y]), "do not match"),
        (lambda X, Y: xica.cca(X.T, X.T), "300 columns and only 5 samples.*transposed"),
        (lambda X, Y: xica.cca(X[:9], Y[:9]), "9 independent columns and only 9 samples.*ridge"),
        (lambda X, Y: xica.cca(X * 0 + 3, Y), "Every column of X is constant"),
        (lambda X, Y: xica.cca(X, Y * 0 + 0.1, ridge=1), "Every column of Y is constant"),
        (lambda X, Y: xica.cca(X[:0], Y[:0]), "not be empty"),
        (lambda X, Y: xica.cca(X * 1j, Y), "X is complex"),
        (lambda X, Y: xica.cca(X, Y, 5), "n_components must be a whole number from 1 to 4"),
        (lambda X, Y: xica.cca(X, Y, ridge=-1), "ridge must be"),
        (lambda X, Y: xica.cca(X, Y).transform(Y, X), "X has 4 columns, but the fit had 5"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(*tables())
