"""A batch of trials from its seeds to its scores, which alone leave the device."""

import functools
from collections.abc import Iterable, Sequence

import numpy as np

from .._core.backends import namespace, to_numpy
from .._core.interfaces import Array, Fields
from .._core.stacks import pad
from .._kernels import Kernels
from ..separation import ica
from ..separation.engine import White, fit_by_rank
from ..separation.estimate import outcome
from .generation import Batch, draw_batch
from .methods import Method
from .scoring import score, truth_of
from .separation import separate
from .spec import Condition, Spec

type Scores = dict[str, Array]
"""For each column of the table that has to be computed, a (methods, trials) array."""


def snr_columns(score_at: Iterable[int]) -> list[str]:
    return ["snr", *(f"snr_{count}" for count in score_at)]


@np.errstate(all="ignore")  # A failing trial has its status.
def score_batch(spec: Spec, condition: Condition, first: int, backend: str) -> Scores:
    batch = draw_batch(condition, first, backend)
    _check_finite(batch, condition, first)
    kernels, found = Kernels("auto", is_long_job=True), dict[str, Array]()
    centrings = [ica.centring(method.center, condition.dtype.kind == "c") for method in spec.methods]
    for centring in dict.fromkeys(centrings):
        methods = [method for method, own in zip(spec.methods, centrings, strict=True) if own is centring]
        fit = functools.partial(_score_methods, kernels, methods, spec.score_at)
        truth = batch._replace(signals=None, causes=None)
        found |= fit_by_rank(kernels, batch.signals, condition.n_sources, centring, fit, truth)
    table = np.stack([to_numpy(found[method.name]) for method in spec.methods])
    names = {"n_iter": np.int32, "status": np.int8} | dict.fromkeys(snr_columns(spec.score_at), np.float32)
    return {name: table[..., i].astype(dtype) for i, (name, dtype) in enumerate(names.items())}


def _score_methods(
    kernels: Kernels, methods: list[Method], score_at: Sequence[int], white: White, batch: Batch
) -> Fields:
    """For each method and trial, a row: the iterations, the status, the last SNR and those on the way."""
    xp, truth, found = namespace(white.signals), truth_of(batch, white.whitening), {}
    # Among a million mixing matrices, some are singular in single precision.
    is_deficient = white.rank < batch.gains.shape[-2]
    for method in methods:
        end, on_the_way = separate(method, white, [count for count in score_at if count <= method.max_iter])
        n_iter, _, status = outcome(xp, end, method.max_iter, is_deficient)
        rows = xp.concat([n_iter[None], status[None], score(kernels, [end.W, *on_the_way], truth)])
        found[method.name] = pad(rows.T, 3 + len(score_at), -1, np.nan)
    return found


def _check_finite(batch: Batch, condition: Condition, first: int) -> None:
    if condition.source.is_built_in:
        return
    xp = namespace(batch.moments)
    powers = to_numpy(xp.abs(batch.moments).max(axis=(1, 2)))
    if not np.isfinite(powers).all():
        trial = first + np.argmin(np.isfinite(powers))
        raise ValueError(
            f"Source {condition.source.name!r} gave NaN, an infinity or a value whose square overflows, "
            f"in trial {trial} of {condition.n_sources} x {condition.n_samples}."
        )
