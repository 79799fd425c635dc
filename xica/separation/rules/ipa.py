"""IPA (Scheibler 2021): a row is projected while the others are steered, to their joint minimum of the bound.

For each k in turn, with V_m the weighted covariances of the present sources y::

    y_k = u^H y,  and  y_m = y_m - c_m y_k  for m != k
    u   = V_k^-1 c / sqrt(c^H V_k^-1 c),  where c_k = 1
    c minimises  sum_m a_m |c_m - b_m|^2 - log(c^H V_k^-1 c),  a_m = V_m[k, k],  b_m = V_m[m, k] / a_m

The paper calls the last line LQPQM. With ``x = sqrt(a) (c - b)`` it is::

    |x|^2 - log((x + v)^H H (x + v) + z)

where ``H = V_k^-1 / sqrt(a a^T)`` without row and column k, ``v = sqrt(a) (b - V_k e_k / V_k[k, k])`` and
``z = 1 / V_k[k, k]``. Along the eigenvectors of H, with eigenvalues phi, its global minimum is::

    x_i = phi_i v_i / (lambda - phi_i)
    lambda = z + lambda^2 sum_i phi_i |v_i|^2 / (lambda - phi_i)^2,  the largest root

The code keeps row and column k, as zeros.
"""

from ..._core.control import scan
from ..._core.interfaces import Array, Namespace
from ..._core.linalg import adjoint, cholesky, identity, power, total_power
from .bound import Bound, each_of, in_turn, moments_with, with_rows

_NEWTON_STEPS = 12


def ipa(xp: Namespace, bound: Bound) -> tuple[Array, Array]:
    U = bound.covariances()

    def project_and_steer(T: Array, e_k: Array, U_k: Array) -> Array:
        row, V_k, is_other = e_k.mT @ T, T @ U_k @ adjoint(xp, T), 1 - xp.real(e_k)
        (overlap, a), (_, whitener) = moments_with(xp, U, T, row), cholesky(xp, V_k)
        b, z, unscale = overlap / a, 1 / xp.real(e_k.mT @ V_k @ e_k), is_other / xp.sqrt(a)
        root = whitener * unscale.mT
        H = adjoint(xp, root) @ root
        c = b + unscale * _solve_lqpqm(xp, H, is_other * xp.sqrt(a) * (b - z * (V_k @ e_k)), z)
        c = is_other * c + e_k
        direction = whitener @ c
        projected = adjoint(xp, direction / xp.sqrt(total_power(xp, direction))) @ whitener @ T
        return with_rows(xp, T - c @ row, e_k, projected)

    T = in_turn(xp, project_and_steer, identity(xp, bound.W), bound.W, each_of(slice(0, U.shape[-3])), U)
    return T @ bound.W, bound.gradient()


def _solve_lqpqm(xp: Namespace, H: Array, v: Array, z: Array) -> Array:
    # A NaN would make LAPACK fail the whole stack. It still reaches this problem's result through v.
    phi, axes = xp.linalg.eigh(xp.where(total_power(xp, H) < xp.inf, H, 0))
    phi, v, eps = xp.maximum(phi[..., None], 0.0), adjoint(xp, axes) @ v, float(xp.finfo(H.dtype).eps)
    v = xp.where(power(xp, v) < eps**2, eps, v)  # At a saddle, v is 0 and there would be no root above phi.
    poles = xp.concat([xp.zeros_like(z), phi], axis=-2)
    excess = _largest_root(xp, poles, xp.concat([z, phi * power(xp, v)], axis=-2))
    return axes @ (phi * v / (phi[..., -1:, :] - phi + excess))


def _largest_root(xp: Namespace, poles: Array, masses: Array) -> Array:
    """How far above the last pole ``s = (sum_i mass_i / (lambda - pole_i)^2)^(-1/2)`` equals sqrt(lambda).

    s is concave there, so the point where its tangent meets sqrt(lambda) is never past the root. The start is
    the largest root that any pole has alone.
    """
    top = poles[..., -1:, :]

    def newton_step(excess: Array) -> Array:
        distance = top - poles + excess
        terms = masses / distance / distance
        square = 1 / xp.sum(terms, axis=-2, keepdims=True)
        growth = square * xp.sum(terms / distance, axis=-2, keepdims=True)  # s' / s
        shortfall, linear = top + excess - square, 2 * square * growth - 1
        return excess + 2 * shortfall / (linear + xp.sqrt(linear**2 + 4 * square * growth**2 * shortfall))

    alone = masses / 2 + xp.sqrt(masses * (masses / 4 + poles)) - (top - poles)
    return scan(xp, newton_step, xp.max(alone, axis=-2, keepdims=True), times=_NEWTON_STEPS)
