"""Cutting a run into chunks that fit a memory budget, and working through one."""

import collections
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .._core.threads import serial_blas, spread_each
from .batch import Scored, score_batch
from .generation import batch_holding, batch_size, trial_entries
from .methods import UserMethod
from .spec import MAX_TRIALS, Condition, Spec

# A GPU takes one batch at a time, so there the default only sets how often scores are handed in.
_BUDGET = {"numpy": 4e9, "cupy": 64e9}
# Sources, noise, mixture and whitened data, and the copies made of trials that take another path.
_COPIES_OF_SIGNALS = 8
_SCORING_BYTES = 64  # For each entry of each estimate that is scored.


class Chunk(NamedTuple):
    """Consecutive trials of the condition with this number, under all methods."""

    condition: int
    start: int
    stop: int

    @property
    def n_trials(self) -> int:
        return self.stop - self.start


def batch_bytes(spec: Spec, condition: Condition, backend: str, n_trials: int = MAX_TRIALS) -> int:
    """The most memory that any batch of the first `n_trials` needs."""
    signals = _COPIES_OF_SIGNALS * condition.dtype.itemsize * trial_entries(condition)
    per_score = _SCORING_BYTES * condition.n_sources**2 + 16 * len(spec.methods) * len(spec.scores)
    last = batch_holding(condition, n_trials - 1, backend)
    return len(last) * (signals + (1 + len(spec.score_at)) * per_score)


def chunk_length(spec: Spec, condition: Condition, backend: str, memory: float | None, most: int) -> int:
    """The trials of as many full batches as the budget could hold at once, and as `most` trials need."""
    if any(isinstance(method, UserMethod) and not method.user.is_batched for method in spec.methods):
        return batch_size(condition, "numpy")  # It may be slow, and a crash should lose little.
    size = batch_size(condition, backend)
    n_affordable = int((memory or _BUDGET[backend]) // batch_bytes(spec, condition, backend))
    return size * max(min(n_affordable, -(-most // size)), 1)


def missing_chunks(finished: Iterable[Chunk], lengths: list[int], n_trials: int) -> Iterator[Chunk]:
    """What `finished`, which may have been cut to other lengths, leaves to do."""
    ends = [Chunk(number, n_trials, n_trials) for number in range(len(lengths))]
    reached = [0] * len(lengths)
    for number, start, stop in sorted([*finished, *ends]):
        while (first := reached[number]) < min(start, n_trials):
            reached[number] = min(first - first % lengths[number] + lengths[number], start, n_trials)
            yield Chunk(number, first, reached[number])
        reached[number] = max(reached[number], stop)


def score_chunk(
    spec: Spec, chunk: Chunk, backend: str, advance: Callable[[int], object] | None = None
) -> Scored:
    """Each CPU thread takes whole batches. `advance` is told how many trials each one finished."""
    condition, ends = spec.conditions[chunk.condition], [chunk.start]
    while ends[-1] < chunk.stop:
        ends.append(min(batch_holding(condition, ends[-1], backend).stop, chunk.stop))
    found: dict[int, Scored] = {}

    def score_one(i: int) -> None:
        found[i] = score_batch(spec, condition, trials := range(ends[i], ends[i + 1]), backend)
        if advance:
            advance(len(trials))

    with serial_blas:
        spread_each(score_one, len(ends) - 1, is_worthwhile=backend == "numpy")
    parts, errors = zip(*(found[i] for i in range(len(found))), strict=True)
    scores = {name: np.concatenate([part[name] for part in parts], axis=1) for name in parts[0]}
    return Scored(scores, dict(collections.ChainMap(*errors)))
