"""IP2 (Ono 2018): two rows at a time go to the minimum of the bound, in the whole space.

For each pair (m, n) = (1, 2), (2, 3), ... (K, 1) in turn, with ``E = (e_m e_n)`` and for k = m and n::

    P_k = (W V_k)^-1 E
    Z_k = P_k^H V_k P_k
    Z_n h = gamma Z_m h, where h_m has the smaller gamma
    w_k = P_k h_k / sqrt(h_k^H Z_k h_k)

With ``A = W^-1`` and ``V_k^-1 = L_k^H L_k``, the code has ``Q_k = L_k A E``. Then ``Z_k = Q_k^H Q_k`` and
``P_k = L_k^H Q_k``. Since ``V_k w_k`` is the new column k of A, that needs no inversion either.
"""

from ..._core.interfaces import Array, Namespace
from ..._core.linalg import adjoint, cholesky, generalised_eigenvectors, identity
from .bound import Bound, in_turn, with_rows


def ip2(xp: Namespace, bound: Bound) -> tuple[Array, Array]:
    def project_pair(state: tuple[Array, Array], E: Array, U_m: Array, U_n: Array) -> tuple[Array, Array]:
        (T, A), (_, L_m), (_, L_n) = state, cholesky(xp, U_m), cholesky(xp, U_n)
        AE = A @ E
        Q_m, Q_n = L_m @ AE, L_n @ AE
        h, gamma = generalised_eigenvectors(xp, adjoint(xp, Q_n) @ Q_n, adjoint(xp, Q_m) @ Q_m)
        h_m, h_n = h[..., :1, :], h[..., 1:, :] / xp.sqrt(gamma[..., 1:, :])
        rows = xp.concat([h_m @ adjoint(xp, Q_m) @ L_m, h_n @ adjoint(xp, Q_n) @ L_n], axis=-2)
        columns = AE @ adjoint(xp, xp.concat([h_m, h_n], axis=-2))
        return with_rows(xp, T, E, rows), with_rows(xp, (A - columns @ (rows @ A)).mT, E, columns.mT).mT

    U, eye, size = bound.covariances(), identity(xp, bound.W), bound.W.shape[-2]
    following = xp.concat([U[..., 1:, :, :], U[..., :1, :, :]], axis=-3)
    pairs = [(m, (m + 1) % size) for m in range(size if size > 2 else 1)]
    T, _ = in_turn(xp, project_pair, (eye, eye), bound.W, pairs, U, following)
    return T @ bound.W, bound.gradient()
