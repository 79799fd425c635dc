"""Solving the permutation problem: the order of the sources in each bin that keeps each talker together.

Neighbouring bins are far more alike than distant ones, so there is no global template. Bins merge into narrow
bands, and bands merge along their strongest likeness, wherever in the spectrum that lies.
"""

import numpy as np

from ..._core.backends import move_like, namespace
from ..._core.interfaces import Array, Evaluator
from ..._core.stacks import join
from ..steps import Steps, finished, pieces
from .cues import Cues, affinity, bin_cues, bin_scales
from .merging import as_matrices, merge_by_affinity, merge_neighbours, permuted, pooled

__all__ = ["align", "aligning_steps", "as_matrices", "permuted", "pooled"]

_NARROW_LEVELS = 3  # A narrow band is 2^3 bins.
# Above the narrow bands lies little of the power. Wider ones there keep the work the same at any sample rate.
_MOST_NARROW_BANDS, _HIGHEST_NARROW_HZ = 192, 4000
_MOST_WIDE_BANDS = 48
_ENOUGH_FRAMES = 90  # With fewer, the cues in time are less sure, and directions count for more.


def align(kernels: Evaluator, Z: Array, W: Array, directions: Array, bin_hz: float) -> Array:
    """For each bin, the source that goes to each output: (bins, sources).

    ``W @ Z`` are the sources, at the level at which the microphones hear them. `directions` is (bins,
    sources, microphones): the mixing vectors, made orthonormal.
    """
    direction_gain = max(_ENOUGH_FRAMES / Z.shape[2], 1)
    return finished(aligning_steps(kernels, Z, W, directions, bin_hz, Z.shape[0], direction_gain))


def aligning_steps(
    kernels: Evaluator,
    Z: Array,
    W: Array,
    directions: Array,
    bin_hz: float,
    bins_in_step: int,
    direction_gain: float = 1,
) -> Steps[Array]:
    xp, n_bins, scales = namespace(Z), Z.shape[0], bin_scales(kernels, Z, W)
    orders, sums, widths = [], [], []
    for region, levels in _regions(n_bins, bin_hz):
        for bins in pieces(region.start, region.stop, -(-bins_in_step >> levels) << levels):
            yield
            cues = bin_cues(kernels, *(array[bins, ...] for array in (Z, W, directions, *scales)))
            order, merged = merge_neighbours(list(cues), levels)
            orders.append(order)
            sums.append(merged)
            widths += [2**levels] * merged[0].shape[0]
    sizes = np.array(widths)
    alike = yield from affinity(Cues(*map(join, zip(*sums, strict=True))), sizes * bin_hz, direction_gain)
    band_order = yield from merge_by_affinity(alike, move_like(sizes.astype(np.float32), Z))
    band_of_bin = move_like(np.repeat(np.arange(len(sizes)), sizes)[:n_bins], Z)
    return permuted(join(orders), xp.take(band_order, band_of_bin, axis=0))


def _regions(n_bins: int, bin_hz: float) -> list[tuple[slice, int]]:
    """Spans of bins, and how many times neighbours merge in each."""
    n_narrow = min(_MOST_NARROW_BANDS, 1 + (int(_HIGHEST_NARROW_HZ / bin_hz) >> _NARROW_LEVELS))
    edge = min(n_bins, n_narrow << _NARROW_LEVELS)
    wide_levels = max(_NARROW_LEVELS, ((n_bins - edge - 1) // _MOST_WIDE_BANDS).bit_length())
    return [(slice(0, edge), _NARROW_LEVELS), *[(slice(edge, n_bins), wide_levels)] * (n_bins > edge)]
