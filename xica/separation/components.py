"""From a solution on whitened data to components in the input's coordinates."""

from typing import NamedTuple

from .._core.interfaces import Array, Namespace
from .._core.linalg import (
    adjoint,
    cholesky,
    invert_unit_rows,
    log_determinant,
    power,
    row_power,
    sorting_matrix,
    tiny,
)

_TIE_BREAK = 1e-4


class Components(NamedTuple):
    demixing: Array
    mixing: Array
    scale: Array
    objective: Array
    traits: Array


def describe(
    xp: Namespace,
    _: None,
    W: Array,
    cost: Array,
    traits: Array,
    whitener: Array,
    colourer: Array,
    *,
    keep_order: bool,
) -> Components:
    """Rows of unit power, in an order and with a phase that the data fixes; and the objective at W.

    `cost` and `traits` have a row for each source. The traits are only put in the new order.
    """
    W = xp.astype(W, whitener.dtype)
    scale = xp.sqrt(row_power(xp, W))
    unit = W / scale
    inverse, log_size = invert_unit_rows(xp, unit)
    mixing = colourer @ inverse
    log_volume = log_determinant(xp, cholesky(xp, adjoint(xp, colourer) @ colourer)[0])
    objective = xp.sum(cost - xp.log(scale), axis=(-2, -1)) - log_size + log_volume

    # Shares of each channel's power do not depend on the channels' units.
    share = power(xp, mixing) / (row_power(xp, mixing) + tiny(xp, mixing))
    phase = _phase_at_largest_share(xp, mixing, share)
    demixing, mixing = (phase.mT * unit) @ whitener, mixing * adjoint(xp, phase).mT
    if not keep_order:
        order = sorting_matrix(xp, -xp.sum(share, axis=-2, keepdims=True))
        demixing, scale, traits = (xp.matmul(order.mT, rows) for rows in (demixing, scale, traits))
        mixing = xp.matmul(mixing, order)
    return Components(demixing, mixing, scale[..., 0], objective, traits)


def _phase_at_largest_share(xp: Namespace, mixing: Array, share: Array) -> Array:
    # Copies of a channel tie up to rounding, so earlier channels get a small lead.
    channel = xp.arange(share.shape[-2], dtype=share.dtype, device=share.device)
    share = share * (1 - _TIE_BREAK * channel[:, None])
    is_largest = share == xp.max(share, axis=-2, keepdims=True)
    entry = xp.sum(xp.where(is_largest, mixing, 0), axis=-2, keepdims=True)
    return entry / xp.abs(entry)
