"""The gradient and the observed information of a regression mixture (Louis 1982).

A component with weight w, lines B and covariance ``L L^T`` has local parameters a, D and t, which make it

    w exp(a),   B + L D,   L (I + sum_j t_j S_j) L^T,

where the S_j span the form of the noise. With inputs z and white errors ``e = L^-1 (y - B z)``, the gradient
of its log-density is ``g = (1, e z^T, (e^T S_j e - tr S_j) / 2)``. With responsibilities r, and s all
components' ``r g`` in a row, the information is the sum over the samples of

    complete - blocks(r g g^T) + s s^T,   complete = blocks(r, r I (x) z z^T, r I).

Terms that vanish at a maximum are left out. The weights need no constraint, since the likelihood is taken
less ``n sum(w)``, which has the same maximum.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from ..._core.backends import move_like, namespace
from ..._core.interfaces import Array, Namespace
from ..._core.linalg import diagonal, identity
from ..._core.runs import Arrays, total
from .model import RIDGE, Mixture, Model, Scorer, e_step, make_scorer, weighted_grams, white_errors


class Information(NamedTuple):
    """Each of K components has `size` parameters."""

    log_likelihood: Array
    gradient: Array
    """(runs, K, size)"""
    complete: Array
    """(runs, K, size, size): what the information would be if each sample's component were known."""
    observed: Array
    """(runs, K size, K size)"""
    root: Array
    """(runs, K, outputs, outputs): L."""
    basis: Array
    """(t, outputs, outputs): the S_j."""

    def split(self, xp: Namespace, local: Array) -> Arrays:
        """From (runs, K, n, size), n changes of the log weights, of the lines and of the covariances."""
        n_spreads, n_outputs, _ = self.basis.shape
        root, shape = self.root[:, :, None, ...], (*local.shape[:-1], n_outputs, -1)
        spread = local[..., -n_spreads:] @ xp.reshape(self.basis, (n_spreads, -1))
        lines = root @ xp.reshape(local[..., 1:-n_spreads], shape)
        return local[..., 0], lines, root @ xp.reshape(spread, shape) @ root.mT


def noise_basis(noise: str, n_outputs: int) -> Array:
    """Orthogonal symmetric matrices with ``tr(S S) = 2``."""
    eye = np.eye(n_outputs)
    if noise == "isotropic":
        return math.sqrt(2 / n_outputs) * eye[None]
    rows, columns = np.triu_indices(n_outputs) if noise == "full" else np.diag_indices(n_outputs)
    corners = eye[rows, :, None] * eye[columns, None, :]
    return (corners + corners.mT) * np.where(rows == columns, math.sqrt(0.5), 1)[:, None, None]


def count_parameters(noise: str, n_outputs: int, n_inputs: Array) -> Array:
    """Of one component, with its weight. The inputs include the intercept's."""
    in_noise = {"full": math.comb(n_outputs + 1, 2), "diagonal": n_outputs, "isotropic": 1}[noise]
    return 1 + n_outputs * n_inputs + in_noise


def information(model: Model, owners: Array, mixture: Mixture) -> Information:
    xp, (n_runs, n_components, n_outputs, n_inputs) = namespace(model.data), mixture.lines.shape
    basis = move_like(noise_basis(model.noise, n_outputs), model.data)
    flat = xp.reshape(basis, (basis.shape[0], -1))
    root, whitener = model.roots(xp, mixture.covariance)
    size, scorer = count_parameters(model.noise, n_outputs, n_inputs), make_scorer(xp, mixture, whitener)
    sums = functools.partial(_sums, basis=flat)
    log_likelihood, gram, outer, joint = total(model.data, owners, sums, n_components * size, scorer)

    count, gradient, lines = gram[..., 0, :1], outer[..., 0], slice(1, 1 + n_outputs * n_inputs)
    complete = count[..., None] * identity(xp, outer)
    complete[..., lines, lines] = blocks(xp, xp.stack([gram] * n_outputs, axis=-3))
    complete += RIDGE * (1 + diagonal(xp, complete)) * identity(xp, outer)  # An input may be all zeros.
    # EM adds the floor to each covariance, and this gradient must vanish where EM stands still.
    precision = xp.reshape(whitener @ whitener.mT, (n_runs, n_components, -1))
    floor = model.floor / 2 * count * (precision @ flat.mT)
    surplus = count - model.data.shape[-1] * mixture.weights[..., None]
    gradient = xp.concat([surplus, gradient[..., lines], gradient[..., lines.stop :] + floor], axis=-1)
    return Information(log_likelihood, gradient, complete, blocks(xp, complete - outer) + joint, root, basis)


def _sums(xp: Namespace, tile: Array, scorer: Scorer, basis: Array) -> Arrays:
    """The log-likelihood, and the sums of ``r z z^T``, ``r g g^T`` and ``s s^T``."""
    errors = white_errors(xp, tile, scorer)
    shares, log_density = e_step(xp, errors, scorer)
    n_runs, n_components, n_outputs, n_samples = errors.shape
    inputs, shape = tile[:, :-n_outputs, :], (n_runs, n_components, -1, n_samples)
    errors = math.sqrt(2) * errors[..., None, :]
    squares = errors * errors[:, :, None, :, 0, :] - identity(xp, errors[..., 0, :])[..., None]
    lines, spreads = xp.reshape(errors * inputs[:, None, None, ...], shape), xp.reshape(squares, shape)
    g = xp.concat([xp.ones_like(lines[..., :1, :]), lines, (basis / 2) @ spreads], axis=-2)
    weighted = shares[:, :, None, :] * g
    s = xp.reshape(weighted, (n_runs, -1, n_samples))
    return xp.sum(log_density, axis=-1), weighted_grams(xp, inputs, shares), weighted @ g.mT, s @ s.mT


def blocks(xp: Namespace, matrices: Array) -> Array:
    """From (..., K, n, n) to the block diagonal (..., K n, K n)."""
    *batch, count, size, _ = matrices.shape
    eye = xp.eye(count, dtype=matrices.dtype, device=matrices.device)[:, None, :, None]
    return xp.reshape(matrices[..., None, :] * eye, (*batch, count * size, count * size))
