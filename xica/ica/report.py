"""Telling the user about problems that did not end well."""

import warnings

import numpy as np

from .._core.backends import to_numpy
from .._core.inputs import format_index
from .._core.interfaces import Array
from .._core.loop import Status
from .result import ICAResult

_CALLER = 4  # warn_about, the front door, the public function, its caller.


class ConvergenceWarning(UserWarning):
    """Some problem diverged or did not reach `tol`."""


class RankWarning(UserWarning):
    """Some problem holds fewer sources than were asked for."""


def warn_about(result: ICAResult, n_wanted: int, tol: float, max_iter: int) -> None:
    status = to_numpy(result.status)
    if (is_deficient := status == Status.RANK_DEFICIENT).any():
        lowest = to_numpy(result.rank).min()
        message = (
            f"{_subject(is_deficient)} rank {lowest if status.ndim == 0 else f'as low as {lowest}'}, so it "
            f"holds fewer than {n_wanted} sources: channels are flat, duplicated or sums of others. "
            "The sources that it holds were separated; see result.rank."
        )
        warnings.warn(message, RankWarning, stacklevel=_CALLER)
    if (has_diverged := status == Status.DIVERGED).any():
        message = (
            f"{_subject(has_diverged)} diverged; see result.status. "
            "Use a smaller step, or a start that suits the scale of the data."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=_CALLER)
    if (
        tol > 0
        and (is_unfinished := ~to_numpy(result.converged) & ~has_diverged & (to_numpy(result.rank) > 0)).any()
    ):
        message = (
            f"{_subject(is_unfinished)} not converged to tol={tol:g} in {max_iter} iterations; "
            "see result.converged. Raise max_iter, or go on with init=result."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=_CALLER)


def _subject(is_affected: Array) -> str:
    if np.ndim(is_affected) == 0:
        return "X has"
    first = format_index(np.argwhere(is_affected)[0].tolist())
    return f"In {is_affected.sum()} of {is_affected.size} problems (first: {first}), X has"
