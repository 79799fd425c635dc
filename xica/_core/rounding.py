"""The grid that a channel's values were rounded to: by a converter, a text format or a narrower dtype."""

from .backends import namespace
from .interfaces import Array

_FEWEST_SAMPLES, _MOST_SAMPLES = 256, 8192  # Between these, a quarter of them is looked at.
_GAPS = 24  # That this many are all near a multiple of one step is no accident.
_TOLERANCE = 0.02  # In steps.
_DIVISIONS = 6  # Each makes the candidate about `_GAPS` times finer.


def grid_step(signals: Array) -> Array:
    """A column with each real channel's step, or 0 where it has none.

    It is the greatest common divisor of the smallest gaps between the channel's highest values. A grid of
    floating-point numbers is coarsest there.
    """
    xp, n_samples = namespace(signals), signals.shape[-1]
    stride = max(1, min(4, n_samples // _FEWEST_SAMPLES), n_samples // _MOST_SAMPLES)
    values = xp.astype(xp.sort(signals[..., ::stride], stable=False), xp.float64)
    values = values[..., -min(values.shape[-1], max(values.shape[-1] // 10, 4 * _GAPS)) :]
    spacing = values[..., 1:] - values[..., :-1]
    is_gap, half = spacing > 0, spacing.shape[-1] // 2
    gaps = xp.sort(xp.where(is_gap, spacing, xp.inf), stable=False)[..., : min(_GAPS, spacing.shape[-1])]
    gaps, found = xp.where(gaps < xp.inf, gaps, gaps[..., :1]), xp.zeros_like(gaps[..., :1])
    # Mixtures of discrete sources have even gaps too, but within clusters that lie far apart.
    n_gaps = xp.astype(xp.count_nonzero(is_gap[..., :half], axis=-1, keepdims=True), xp.float64)
    mean_gap = (values[..., half : half + 1] - values[..., :1]) / (n_gaps + 1)
    is_even = mean_gap < (2 + n_gaps / 4) * xp.max(gaps, axis=-1, keepdims=True)
    is_known = is_even & (xp.count_nonzero(is_gap, axis=-1, keepdims=True) >= _GAPS // 2)
    for _ in range(_DIVISIONS):
        step = xp.min(gaps, axis=-1, keepdims=True)
        rest = xp.abs(gaps - step * xp.round(gaps / step))
        divides = xp.max(rest, axis=-1, keepdims=True) < _TOLERANCE * step
        found = xp.where(is_known & divides & (found == 0), step, found)
        gaps = xp.where(rest > _TOLERANCE * step, rest, step)
    return found
