"""AuxICA2 (Ono, Miyabe and Sagayama, eqs. 15-18). For each pair m < n in turn, with ``u = (y_m, y_n)``::

    V_m = E[phi(r_m) u u^H],  V_n = E[phi(r_n) u u^H]
    V_m h = gamma V_n h
    h_m = h_m / sqrt(h_m^H V_m h_m),  h_n = h_n / sqrt(h_n^H V_n h_n)
    (w_m w_n) = (w_m w_n) (h_m h_n)

The paper does not say which eigenvector goes where. Row m takes the smaller gamma: the other choice raises J.
The weights are fresh for each pair, so each takes a pass.
"""

import itertools

from ..._core.interfaces import Array, Namespace
from ..._core.linalg import generalised_eigenvectors
from .bound import Bound, in_turn, with_rows


def auxica2(xp: Namespace, bound: Bound) -> tuple[Array, Array]:
    def turn_pair(W: Array, E: Array) -> Array:
        pair = E.mT @ W
        V = bound.covariances_within(pair, E)
        h, gamma = generalised_eigenvectors(xp, V[..., 0, :, :], V[..., 1, :, :])
        h = xp.concat([h[..., :1, :] / xp.sqrt(gamma[..., :1, :]), h[..., 1:, :]], axis=-2)
        return with_rows(xp, W, E, h @ pair)

    pairs = itertools.combinations(range(bound.W.shape[-2]), 2)
    return in_turn(xp, turn_pair, bound.W, bound.W, pairs), bound.gradient()
