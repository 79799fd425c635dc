"""From a solution on whitened data to components in the input's coordinates."""

from typing import NamedTuple

from .._core.interfaces import Array, Namespace, Record
from .._core.linalg import (
    adjoint,
    invert_unit_rows,
    log_volume,
    power,
    row_power,
    sorting_matrix,
    tiny,
    to_double,
)

_TIE_BREAK = 1e-4


class Components(NamedTuple):
    """In double precision."""

    demixing: Array
    """Its rows give sources of unit power."""
    mixing: Array
    scale: Array
    """The length of each row of W, as a column."""
    log_determinant: Array
    """``log|det W|``, as (..., 1, 1)."""


def dewhitened(xp: Namespace, _: None, W: Array, whitening: Array, dewhitening: Array) -> Components:
    W = to_double(xp, W)
    scale = xp.sqrt(row_power(xp, W))
    inverse, log_size = invert_unit_rows(xp, W / scale)
    log_determinant = log_size + xp.sum(xp.log(scale), axis=-2, keepdims=True)
    return Components(
        xp.matmul(W / scale, whitening), xp.matmul(dewhitening, inverse), scale, log_determinant
    )


def canonical(
    xp: Namespace, W: Array, matrices: Record, traits: Record, keep_order: bool
) -> tuple[Components, Array]:
    """In an order and with a phase that the data fixes, and with the determinant in the input's coordinates.

    `traits` are two arrays with a row for each source: as it is, and with the other sign. They follow it.
    """
    whitening, dewhitening = matrices
    demixing, mixing, scale, log_determinant = dewhitened(xp, None, W, whitening, dewhitening)
    # Shares of each channel's power do not depend on the channels' units.
    share = power(xp, mixing) / (row_power(xp, mixing) + tiny(xp, mixing))
    phase = _phase_at_largest_share(xp, mixing, share)
    demixing, mixing = phase.mT * demixing, mixing * adjoint(xp, phase).mT
    traits = xp.where(xp.real(phase).mT < 0, traits[1], traits[0])
    if not keep_order:
        order = sorting_matrix(xp, -xp.sum(share, axis=-2, keepdims=True))
        demixing, scale, traits = (xp.matmul(order.mT, rows) for rows in (demixing, scale, traits))
        mixing = xp.matmul(mixing, order)
    return Components(demixing, mixing, scale, log_determinant - log_volume(xp, dewhitening.mT)), traits


def _phase_at_largest_share(xp: Namespace, mixing: Array, share: Array) -> Array:
    # Copies of a channel tie up to rounding, so earlier channels get a small lead.
    channel = xp.arange(share.shape[-2], dtype=share.dtype, device=share.device)
    share = share * (1 - _TIE_BREAK * channel[:, None])
    is_largest = share == xp.max(share, axis=-2, keepdims=True)
    entry = xp.sum(xp.where(is_largest, mixing, 0), axis=-2, keepdims=True)
    return entry / xp.abs(entry)
