"""Solving the permutation problem: the order of the sources in each bin that keeps each talker together.

Neighbouring bins are far more alike than distant ones, so there is no global template. Bins merge into narrow
bands, and bands merge along their strongest likeness, wherever in the spectrum that lies.
"""

import numpy as np

from ..._core.backends import move_like, namespace
from ..._core.interfaces import Array, Evaluator
from ..._core.stacks import join
from .cues import Cues, affinity, bin_cues
from .merging import as_matrices, merge_by_affinity, merge_neighbours, permuted, pooled

__all__ = ["align", "as_matrices", "permuted", "pooled"]

_NARROW_LEVELS = 3  # A narrow band is 2^3 bins.
# Above the narrow bands lies little of the power. Wider ones there keep the work the same at any sample rate.
_MOST_NARROW_BANDS, _HIGHEST_NARROW_HZ = 192, 4000
_MOST_WIDE_BANDS = 48


def align(kernels: Evaluator, Z: Array, W: Array, directions: Array, bin_hz: float) -> Array:
    """For each bin, the source that goes to each output: (bins, sources).

    ``W @ Z`` are the sources, at the level at which the microphones hear them. `directions` is (bins,
    sources, microphones): the mixing vectors, made orthonormal.
    """
    xp, n_bins, cues = namespace(Z), Z.shape[0], bin_cues(kernels, Z, W, directions)
    regions = _regions(n_bins, bin_hz)
    merged = (merge_neighbours([cue[bins, ...] for cue in cues], levels) for bins, levels in regions)
    orders, sums = zip(*merged, strict=True)
    sizes = np.repeat([2**levels for _, levels in regions], [cues[0].shape[0] for cues in sums])
    bands = Cues(*map(join, zip(*sums, strict=True)))
    band_order = merge_by_affinity(affinity(bands, sizes * bin_hz), move_like(sizes.astype(np.float32), Z))
    band_of_bin = move_like(np.repeat(np.arange(len(sizes)), sizes)[:n_bins], Z)
    return permuted(join(orders), xp.take(band_order, band_of_bin, axis=0))


def _regions(n_bins: int, bin_hz: float) -> list[tuple[slice, int]]:
    """Spans of bins, and how many times neighbours merge in each."""
    n_narrow = min(_MOST_NARROW_BANDS, 1 + (int(_HIGHEST_NARROW_HZ / bin_hz) >> _NARROW_LEVELS))
    edge = min(n_bins, n_narrow << _NARROW_LEVELS)
    wide_levels = max(_NARROW_LEVELS, ((n_bins - edge - 1) // _MOST_WIDE_BANDS).bit_length())
    return [(slice(0, edge), _NARROW_LEVELS), *[(slice(edge, n_bins), wide_levels)] * (n_bins > edge)]
