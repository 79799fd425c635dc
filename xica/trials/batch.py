"""A batch of trials from its seeds to its scores, which alone leave the device."""

from collections.abc import Iterable, Iterator

import numpy as np

from .._core.backends import namespace, to_numpy
from .._core.interfaces import Array
from .._core.loop import Status
from .._core.whitening import WhiteData, Whitening, whiten
from .._kernels import select_kernels
from ..separation import ica
from .generation import Batch, draw_batch
from .scoring import Truth, score, truth_of
from .separation import separate
from .spec import Condition, Spec

type Scores = dict[str, Array]
"""For each column of the table that has to be computed, a (methods, trials) array."""


def snr_columns(score_at: Iterable[int]) -> list[str]:
    return ["snr", *(f"snr_{count}" for count in score_at)]


@np.errstate(all="ignore")  # A failing trial has its status.
def score_batch(spec: Spec, condition: Condition, number: int, backend: str) -> Scores:
    batch = draw_batch(condition, number, backend)
    xp, shape = namespace(batch.signals), (len(spec.methods), len(batch.signals))
    _check_finite(batch, condition, number)
    snr = xp.full((1 + len(spec.score_at), *shape), np.nan, dtype=np.float32)
    n_iter = xp.zeros(shape, dtype=np.int32)
    status = xp.full(shape, int(Status.RANK_DEFICIENT), dtype=np.int8)
    centrings = [ica.centring(method.center, condition.dtype.kind == "c") for method in spec.methods]
    for centring in dict.fromkeys(centrings):
        for trials, data, truth in whitened(batch, centring):
            is_deficient = data.room.shape[1] < condition.n_sources
            for row, method in enumerate(spec.methods):
                if centrings[row] is centring:
                    counts = [count for count in spec.score_at if count <= method.max_iter]
                    state, estimates = separate(method, data, counts)
                    found = score(data.kernels, [state.estimate, *estimates], truth)
                    snr[: len(found), row][:, trials] = found
                    n_iter[row][trials], status[row][trials] = state.n_iter, state.status(is_deficient)
    scores = dict(zip(snr_columns(spec.score_at), to_numpy(snr), strict=True))
    return scores | {"n_iter": to_numpy(n_iter), "status": to_numpy(status)}


def whitened(batch: Batch, centring: bool | None) -> Iterator[tuple[Array | slice, WhiteData, Truth]]:
    """The trials of each rank. Among a million mixing matrices, some are singular in single precision."""
    xp, kernels = namespace(batch.signals), select_kernels("fused", batch.signals)
    whitening = whiten(kernels, batch.signals, centring)
    ranks = to_numpy(whitening.rank)
    for rank in sorted(set(ranks.tolist()) - {0}):
        trials = slice(None) if np.all(ranks == rank) else xp.asarray(np.flatnonzero(ranks == rank))
        own = Batch(*(array[trials] for array in batch))
        mean, matrix, inverse, _ = (array[trials] for array in whitening)
        reduced = Whitening(mean, matrix[:, :rank], inverse[:, :, :rank], rank)
        room = xp.empty((len(mean), rank, own.signals.shape[-1]), dtype=own.signals.dtype)
        yield trials, WhiteData(kernels, reduced.matrix, own.signals, mean, room), truth_of(own, reduced)


def _check_finite(batch: Batch, condition: Condition, number: int) -> None:
    if condition.source.is_built_in:
        return
    xp = namespace(batch.moments)
    powers = to_numpy(xp.abs(batch.moments).max(axis=(1, 2)))
    if not np.isfinite(powers).all():
        trial = number * len(powers) + np.argmin(np.isfinite(powers))
        raise ValueError(
            f"Source {condition.source.name!r} gave NaN, an infinity or a value whose square overflows, "
            f"in trial {trial} of {condition.n_sources} x {condition.n_samples}."
        )
