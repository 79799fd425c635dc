"""Glitches and bursts: rare samples that are no source's own, and spoil the separation of all others.

A fit gives such samples a component of their own, so they look like those of a spiky source. They are told
apart by a second fit without them. Samples are artefacts if the first fit's sources are mixtures of the
second's, and if they are huge in many of the second's sources at once.
"""

from collections.abc import Callable

from .._core.backends import namespace
from .._core.control import may_hold
from .._core.interfaces import Array, Fields
from .._core.linalg import is_complex, power, row_power, sorting_matrix, tiny
from .._core.stacks import replaced, subset

_TAIL_SHARES = (0.3, 0.12, 0.04)  # Artefacts must be rarer than the last, or a burst of noise than the first.
_MOST_RANKED_SAMPLES = 4096
# A suspect is this many times above a source's last quantile, or more where the quantiles show heavy tails.
_SUSPECT_RATIO, _TAIL_POWER = 4.0, 4
_HUGE_RATIO, _SOURCES_PER_HUGE = 2.5, 3  # An artefact is that far above it in a third of the sources.
_BURST_RATIO, _LEAST_TOGETHER = 6.0, 0.6  # Above the first quantile; and how often in two sources at once.
_BURST_KURTOSES = ((2.2, 3.7), (1.6, 2.4))  # Of Gaussian noise, of which the quiet samples may be missing.
_LEAST_SHARE = 0.2  # Of a source's power.
_SMOOTH_JUMP, _MOST_WAVES = 0.3, 2  # From one sample to the next, as a share of the peak.
_LEAST_LEAK, _LEAK_BY_CHANCE = 0.001, 30.0  # Of a source's power. The second is over T.
_LONE_GAP, _LEAST_GAP, _OUTLIER_RATIO = 30.0, 3.0, 10.0

type Refit = Callable[[Array, Array, Array], Fields]
"""From a mask of some problems, their weights and a permutation of their sources: a rough fit from those."""


def find_artefacts(sources: Array, demixing: Array, rank: Array, weight: Array, refit: Refit) -> Array | None:
    """(problems, 1, samples), or None if there are none. The first three are of a fit under these weights."""
    xp, size = namespace(weight), _size(sources, weight)
    usual, lower, upper = _quantiles(size, weight > 0)
    ratio = xp.maximum((upper / lower) ** _TAIL_POWER, xp.full_like(upper, _SUSPECT_RATIO))
    is_suspect = xp.any(size > ratio * upper, axis=1, keepdims=True)
    is_burst = xp.zeros_like(is_suspect)
    if may_hold(is_long := xp.count_nonzero(upper > _BURST_RATIO / 2 * usual, axis=1, keepdims=True) > 1):
        is_suspect |= (is_burst := is_long & _noise_burst(size, usual, is_complex(xp, sources)))
    if not xp.any(is_suspect):
        return None
    n_suspects, n_samples = (xp.count_nonzero(mask, axis=(1, 2)) for mask in (is_suspect, weight))
    if not xp.any(is_open := _could_spoil(sources, size, is_suspect) & (2 * n_suspects < n_samples)):
        return None
    own = subset((sources, size, demixing, rank, weight, n_samples, is_suspect, is_burst), is_open)
    sources, size, demixing, rank, weight, n_samples, is_left_out, is_burst = own
    # A source may be silent in the other samples. It goes last, where a fit of lower rank leaves it out.
    order = sorting_matrix(xp, -row_power(xp, xp.where(is_left_out, 0.0, size)).mT)
    clean = refit(is_open, xp.where(is_left_out, 0.0, weight), order)

    clean_size = _size(clean["sources"], weight)
    upper = _quantiles(xp.where(is_burst, 0.0, clean_size), (weight > 0) & ~is_burst)[-1]
    n_huge = xp.count_nonzero(clean_size > _HUGE_RATIO * upper, axis=1, keepdims=True)
    n_sources = xp.count_nonzero(clean["scale"], axis=1)[:, None, None]
    is_wide = (n_huge > 1) & (_SOURCES_PER_HUGE * n_huge >= n_sources)
    least_leak = _LEAST_LEAK + _LEAK_BY_CHANCE / xp.astype(n_samples, weight.dtype)
    is_spoilt = (_largest_leak(demixing, clean) > least_leak) | (clean["rank"] > rank)
    found = is_wide & (is_spoilt & _could_spoil(sources, size, is_wide))[:, None, None]
    return replaced(xp.zeros_like(is_suspect), is_open, found) if xp.any(found) else None


def _noise_burst(size: Array, usual: Array, has_phase: bool) -> Array:
    """Samples that are loud in several sources at once, and hold only Gaussian noise there.

    They may be too many to count as rare. But they tell nothing of any mixing, so nothing is lost with them.
    """
    xp = namespace(size)
    n_loud = xp.count_nonzero(size > _BURST_RATIO * usual, axis=1, keepdims=True)
    count, together = (xp.sum(xp.astype(n_loud > n, size.dtype), axis=-1, keepdims=True) for n in (0, 1))
    is_burst = (together > _LEAST_TOGETHER * count) & (count < _TAIL_SHARES[0] * size.shape[-1])
    if not may_hold(is_burst):
        return is_burst & (n_loud > 0)
    square = xp.where(n_loud > 0, size**2, 0.0)
    total, (least, most) = xp.sum(square, axis=-1, keepdims=True), _BURST_KURTOSES[has_phase]
    is_held = xp.astype(total > _LEAST_SHARE * row_power(xp, size), size.dtype)
    # In few samples the fit finds some sources that are not Gaussian, so the mean over them is judged.
    kurtoses = is_held * count * row_power(xp, square / (total + tiny(xp, total)))
    kurtosis = xp.sum(kurtoses, axis=1, keepdims=True) / xp.sum(is_held, axis=1, keepdims=True)
    return is_burst & (kurtosis > least) & (kurtosis < most) & (n_loud > 0)


def _could_spoil(sources: Array, size: Array, samples: Array) -> Array:
    """Whether these samples have so much of some source's power that it may be there for their sake.

    A few waves that rise and fall smoothly, each in a source of its own, are such sources by right.
    """
    xp = namespace(size)
    is_held = row_power(xp, xp.where(samples, size, 0.0)) > _LEAST_SHARE * row_power(xp, size)
    jumps = xp.where(samples[..., 1:], xp.abs(sources[..., 1:] - sources[..., :-1]), 0.0)
    gentle = _SMOOTH_JUMP * xp.max(size, axis=-1, keepdims=True)
    is_smooth = (xp.max(jumps, axis=-1, keepdims=True) < gentle) & (size[..., :1] < gentle)
    return xp.any(is_held & ~is_smooth, axis=(1, 2)) | (xp.count_nonzero(is_held, axis=(1, 2)) > _MOST_WAVES)


def _largest_leak(demixing: Array, clean: Fields) -> Array:
    """The most of any source's power that comes from a second identifiable source of the clean fit."""
    xp = namespace(demixing)
    gains = demixing @ clean["mixing"]
    strength = row_power(xp, gains)
    shares = power(xp, gains) / (strength + tiny(xp, gains))
    # If the clean fit has fewer sources, the others are silent in its samples, and hold only rounding there.
    is_heard = (
        xp.count_nonzero(strength.mT > strength, axis=-1) < xp.count_nonzero(clean["scale"], axis=1)[:, None]
    )
    shares = xp.where(is_heard[..., None] & clean["identifiable"][:, None, :], shares, 0.0)
    return xp.max(xp.where(shares < xp.max(shares, axis=-1, keepdims=True), shares, 0.0), axis=(1, 2))


def find_outlier(sources: Array, weight: Array) -> Array:
    """For each problem, the largest of a few samples that dwarf all others, or -1.

    The gap below them must be so wide that even a Cauchy source's n largest samples seldom leave it.
    """
    xp, size = namespace(sources), _size(sources, weight)
    excess = xp.max(size / _quantiles(size, weight > 0)[-1], axis=1)
    top = xp.sort(excess, descending=True, stable=False)[:, : 2 + int(_TAIL_SHARES[-1] * excess.shape[1])]
    count = xp.arange(1, top.shape[1], dtype=top.dtype, device=top.device)
    gap = xp.maximum(_LONE_GAP ** (1 / xp.sqrt(count)), xp.full_like(count, _LEAST_GAP))
    is_apart = (top[:, :-1] > gap * top[:, 1:]) & (top[:, :-1] > _OUTLIER_RATIO)
    return xp.where(xp.any(is_apart, axis=1), xp.argmax(excess, axis=1), -1)


def _size(sources: Array, weight: Array) -> Array:
    """The amplitudes, with 0 where a sample has no weight."""
    xp = namespace(sources)
    return xp.where(weight > 0, xp.abs(sources), 0.0)


def _quantiles(size: Array, is_kept: Array) -> tuple[Array, ...]:
    """A column for each of `_TAIL_SHARES` of the samples that are kept. The others have size 0."""
    xp, some = namespace(size), (..., slice(None, None, 1 | size.shape[-1] // _MOST_RANKED_SAMPLES))
    ranked = xp.sort(size[some], stable=False)
    n_kept = xp.astype(xp.count_nonzero(is_kept[some], axis=-1, keepdims=True), xp.float32)
    shares = xp.asarray(_TAIL_SHARES, dtype=xp.float32, device=size.device)
    places = ranked.shape[-1] - 1 - xp.astype(shares * n_kept, xp.int64)
    found = xp.take_along_axis(ranked, xp.broadcast_to(places, (*size.shape[:2], shares.shape[0])), axis=-1)
    return xp.unstack((found + 1e-30)[..., None], axis=-2)
