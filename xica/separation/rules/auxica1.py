"""AuxICA1 (Ono, Miyabe and Sagayama, eqs. 11-14), also known as iterative projection. For each k in turn::

    V_k = E[phi(r_k) x x^H]
    P   = V_k (w_1 ... w_{k-1} w_{k+1} ... w_K)
    w_k = w_k - P (P^H P)^-1 P^H w_k
    w_k = w_k / sqrt(w_k^H V_k w_k)

Up to a phase that is ``w_k = V_k^-1 a_k``, normalised, where a_k is column k of ``A = W^-1``. So the code
solves one system for each row, and keeps A up to date by rank-one steps. V_k depends on row k alone,
so all of them come from one pass.
"""

import functools

from ..._core.interfaces import Array, Namespace
from ..._core.linalg import adjoint, identity, solve_definite
from .bound import Bound, each_of, in_turn, with_rows


def auxica1(xp: Namespace, bound: Bound) -> tuple[Array, Array]:
    T = A = identity(xp, bound.W)
    for sources in bound.blocks():
        T, A = project(xp, bound.covariances(sources), T, A, sources)
    return T @ bound.W, bound.gradient()


def project(xp: Namespace, U: Array, T: Array, A: Array, sources: slice) -> tuple[Array, Array]:
    """T and its inverse A, after a step for each of these sources, whose U_k are given."""
    return in_turn(xp, functools.partial(_project_row, xp), (T, A), T, each_of(sources), U)


def _project_row(xp: Namespace, state: tuple[Array, Array], e_k: Array, U_k: Array) -> tuple[Array, Array]:
    T, A = state
    w_k = solve_definite(xp, U_k, a_k := A @ e_k)
    length = xp.sqrt(xp.real(adjoint(xp, a_k) @ w_k))
    row, column = adjoint(xp, w_k) / length, a_k / length
    return with_rows(xp, T, e_k, row), xp.where(xp.real(e_k.mT) > 0, column, A - column * (row @ A))
