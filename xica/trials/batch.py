"""A batch of trials from its seeds to its scores. Only the scores leave the device."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from .._core.backends import move_like, namespace, to_numpy
from .._core.interfaces import Array, Fields
from .._core.linalg import identity, to_double
from .._core.loop import Status
from .._core.stacks import pad
from .._kernels import Kernels
from ..metrics import amari_index
from ..separation import ica
from ..separation.engine import White, fit_by_rank
from ..separation.estimate import outcome
from .columns import FAILED, UNCOUNTED, score_columns
from .generation import Batch, batch_holding, draw_batch
from .methods import AnyMethod, Method, UserMethod
from .scoring import Truth, mean_snr, truth_of, unit_rows
from .separation import separate
from .spec import Condition, Spec
from .user import Calls, UserFunction

type Scores = dict[str, Array]
"""For each column of the table that has to be computed, a (methods, trials) array."""


class Scored(NamedTuple):
    scores: Scores
    errors: dict[str, str]
    """For each of the user's functions that failed, a report of the first time."""


@np.errstate(all="ignore")  # A failing trial has its status.
def score_batch(spec: Spec, condition: Condition, wanted: range, backend: str) -> Scored:
    """`wanted` lies in one batch. All of the batch is computed, except by users' functions of one trial."""
    batch = draw_batch(condition, wanted.start, backend)
    trials = batch_holding(condition, wanted.start, backend)
    _check_finite(batch, condition, trials.start)
    kernels, found = Kernels("auto", is_long_job=True), dict[str, Array]()
    title = f"{condition.title}, noise {condition.noise:g}"
    calls, numbers = Calls(wanted, title), namespace(batch.mixing).arange(trials.start, trials.stop)
    centrings = [ica.centring(method.center, condition.dtype.kind == "c") for method in spec.methods]
    for centring in dict.fromkeys(centrings):
        methods = [method for method, way in zip(spec.methods, centrings, strict=True) if way is centring]
        fit = functools.partial(_score_methods, kernels, spec._replace(methods=tuple(methods)), calls)
        signals = batch.signals if any(isinstance(method, UserMethod) for method in methods) else None
        extras = batch._replace(signals=signals, latents=None), numbers
        found |= fit_by_rank(kernels, batch.signals, condition.n_sources, centring, fit, extras)
    rows = slice(wanted.start - trials.start, wanted.stop - trials.start)
    table = np.stack([to_numpy(found[method.name][rows]) for method in spec.methods])
    columns = itertools.chain(*score_columns(spec.scores, spec.score_at))
    names = {"n_iter": np.int32, "status": np.int8} | dict.fromkeys(columns, np.float32)
    scores = {name: table[..., i].astype(dtype) for i, (name, dtype) in enumerate(names.items())}
    return Scored(scores, calls.errors)


def _score_methods(
    kernels: Kernels, spec: Spec, calls: Calls, white: White, extras: tuple[Batch, Array]
) -> Fields:
    """For each method and trial, a row: the iterations, the status and the `score_columns`.

    The methods all centre, or none does.
    """
    xp, (batch, numbers) = namespace(white.signals), extras
    is_centred = bool(ica.centring(spec.methods[0].center, batch.mixing.dtype.kind == "c"))
    truth = truth_of(batch, white.whitening, is_centred)
    group, found = _Group(kernels, calls, white, batch, numbers, truth), {}
    for method in spec.methods:
        n_iter, status, estimates = group.separate(method, spec.score_at)
        scores = (group.score(name, user, estimates, status) for name, user in spec.scores.items())
        columns = [pad(values, 1 + len(spec.score_at), 0, np.nan) for values in scores]
        found[method.name] = xp.concat([n_iter[None], status[None], *columns]).T
    return found


class _Group(NamedTuple):
    """The trials of a batch that have one rank. An estimate W acts on their white signals."""

    kernels: Kernels
    calls: Calls
    white: White
    batch: Batch
    numbers: Array
    truth: Truth

    def separate(self, method: AnyMethod, score_at: tuple[int, ...]) -> tuple[Array, Array, list[Array]]:
        """The iterations, the status, and the estimates at the end and at the iterations of `score_at`."""
        xp, (n_trials, n_sources, _) = namespace(self.numbers), self.batch.mixing.shape
        # Among a million mixing matrices, some are singular in single precision.
        is_deficient = self.white.rank < n_sources
        if isinstance(method, Method):
            end, snapshots = separate(method, self.white, [n for n in score_at if n <= method.max_iter])
            n_iter, _, status = outcome(xp, end, method.max_iter, is_deficient)
            return n_iter, status, [end.W, *snapshots]
        inverse = self.white.whitening.inverse
        demixing = xp.full((n_trials, n_sources, n_sources), np.nan, dtype=inverse.dtype)
        has_failed = self.calls.fill(demixing, method.user, self.numbers, self.batch.signals)
        ended = int(Status.RANK_DEFICIENT if is_deficient else Status.CONVERGED)
        status = xp.where(xp.all(xp.isfinite(demixing), axis=(1, 2)), ended, int(Status.DIVERGED))
        status[move_like(has_failed, status)] = FAILED
        return xp.full(n_trials, UNCOUNTED), status, [demixing @ inverse]

    def score(self, name: str, user: UserFunction | None, estimates: list[Array], status: Array) -> Array:
        """(estimates, trials). Where a user's score raises an error, the `status` becomes `FAILED`."""
        if name == "snr":
            return mean_snr(self.kernels, estimates, self.truth)
        return namespace(status).stack([self._score_demixing(user, W, status) for W in estimates])

    def _score_demixing(self, user: UserFunction | None, W: Array, status: Array) -> Array:
        """By a user's score, or else by the Amari index."""
        xp, (n_trials, n_sources, _) = namespace(W), self.batch.mixing.shape
        # With sources of unit power, no method gains by its scale.
        demixing = pad(unit_rows(xp, to_double(xp, W)) @ self.white.whitening.matrix, n_sources, 1)
        exists = xp.all(xp.isfinite(demixing), axis=(1, 2))
        demixing = xp.where(exists[:, None, None], demixing, identity(xp, demixing))
        mixing = to_double(xp, self.batch.mixing[..., :n_sources])
        if user is None:
            return xp.where(exists, amari_index(demixing, mixing), np.nan)
        values = xp.full(n_trials, np.nan)
        has_failed = self.calls.fill(values, user, xp.where(exists, self.numbers, -1), demixing, mixing)
        status[move_like(has_failed, status)] = FAILED
        return xp.where(exists, values, np.nan)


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
