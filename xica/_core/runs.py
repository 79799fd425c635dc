"""Passes over samples that several runs share, as the restarts of one problem do."""

import functools
import itertools
from collections.abc import Callable, Iterable

from . import sizes
from .backends import namespace, on_host
from .interfaces import Array, Namespace, Record
from .records import mapped
from .samples import added, for_each
from .stacks import contiguous, join, spans, stack_up

type Arrays = tuple[Array, ...]

_LOWEST_EXPONENT = -300.0  # An exponential that underflows takes 15 times as long.


def tile_entries(data: Array) -> int:
    """How large a temporary may be."""
    return sizes.HOST_RUN_TILE_ENTRIES if on_host(data) else max(sizes.GPU_TILE_ENTRIES)


def shared_product(xp: Namespace, left: Array, right: Array) -> Array:
    """``left @ right`` on stacks, as one large product where all runs share `right`."""
    if right.shape[0] > 1:
        return left @ right
    return xp.reshape(xp.reshape(left, (-1, left.shape[-1])) @ right[0, ...], (*left.shape[:-1], -1))


@functools.singledispatch
def total(
    data: Array, owners: Array, statistic: Callable[..., Arrays], width: int, *values: Record
) -> Arrays:
    """For each run, the sums ``statistic(xp, tile, *values)`` over all samples of the problem that owns it.

    `data` is (problems, rows, samples) and contiguous, and `owners` and `values` have an entry for each run.
    A tile has a leading axis of runs, or of 1 if there is one problem. Its temporaries have `width` rows.
    """
    xp, n_runs, n_samples = namespace(data), owners.shape[0], data.shape[-1]
    entries = tile_entries(data) // (width if data.shape[0] == 1 else width + data.shape[1])
    length = min(n_samples, max(sizes.FEWEST_RUN_TILE_SAMPLES, entries // n_runs))
    blocks, parts = list(spans(n_runs, entries // length)), [data[..., s] for s in spans(n_samples, length)]
    if data.shape[0] > 1 and len(parts) > 1:  # NumPy would copy the whole of a view for each `take`.
        parts = [contiguous(part) for part in parts]
    # The groups do not depend on the number of threads, so neither does the rounding.
    groups = list(spans(len(parts), -(-len(parts) // sizes.MOST_PARTIAL_SUMS)))
    pieces = list(itertools.product(blocks, groups))
    sums: list[Arrays] = [()] * len(pieces)

    def of_tile(block: slice, part: Array) -> Arrays:
        tile = part if data.shape[0] == 1 else xp.take(part, owners[block], axis=0)
        return statistic(xp, tile, *(values if len(blocks) == 1 else mapped(lambda a: a[block, ...], values)))

    def add_up(number: int) -> None:
        block, group = pieces[number]
        sums[number] = functools.reduce(added, (of_tile(block, part) for part in parts[group]))

    for_each(data, add_up, len(pieces), n_runs * width * n_samples)
    by_block = [functools.reduce(added, sums[own]) for own in spans(len(pieces), len(groups))]
    return by_block[0] if len(blocks) == 1 else mapped(stack_up, *by_block)


def along_samples(function: Callable[[Array], Iterable[Array]], data: Array, width: int) -> list[Array]:
    """`function` of `data`, which keeps the samples as its last axis, with small temporaries."""
    length = max(sizes.FEWEST_RUN_TILE_SAMPLES, tile_entries(data) // width)
    parts = (function(data[..., span]) for span in spans(data.shape[-1], length))
    return [join(part, axis=-1) for part in zip(*parts, strict=True)]


def softmax(xp: Namespace, scores: Array) -> tuple[Array, Array]:
    """Shares along the axis before the samples, and the log of what they were divided by. Spoils `scores`."""
    peak = xp.max(scores, axis=-2, keepdims=True)
    scores -= peak
    shares = xp.exp(xp.maximum(scores, _LOWEST_EXPONENT))
    norm = xp.sum(shares, axis=-2, keepdims=True)
    shares *= 1 / norm
    return shares, (peak + xp.log(norm))[..., 0, :]


def clamped(xp: Namespace, values: Array, lowest: float, highest: float) -> Array:
    """On CuPy, array-api-compat's `clip` makes over a dozen launches, and waits for the device."""
    return xp.minimum(xp.maximum(values, lowest), highest)


def owners_of(data: Array, n_runs: int) -> Array:
    """The problem of each run, where each problem has `n_runs` in a row."""
    return namespace(data).arange(data.shape[0] * n_runs, device=data.device) // n_runs


def best_runs(xp: Namespace, scores: Array) -> Array:
    """From scores of shape (problems, runs), the index among all runs of each problem's first best."""
    n_problems, n_runs = scores.shape
    return xp.argmax(scores, axis=1) + n_runs * xp.arange(n_problems, device=scores.device)


def each(values: Array, like: Array) -> Array:
    """A value for each run, ready to broadcast against `like`."""
    return values[(slice(None), *[None] * (like.ndim - 1))]
