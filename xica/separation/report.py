"""Telling the user about problems that did not end well."""

from collections.abc import Iterator

import numpy as np

from .._core.backends import to_numpy
from .._core.interfaces import Array
from .._core.loop import Status
from .._core.report import ConvergenceWarning, RankWarning, warn_where
from .result import ICAResult

_CALLER = 4  # warn_about, the front door, the public function, its caller.


class IdentifiabilityWarning(UserWarning):
    """Some problem holds several sources that cannot be told apart, such as Gaussian ones."""


class OutlierWarning(UserWarning):
    """A few samples are so large that they take a component for themselves."""


def warn_about(result: ICAResult, status: Array, n_wanted: int, tol: float, max_iter: int) -> None:
    """`status` is the result's, on the host."""
    for category, is_affected, text in _findings(result, status, n_wanted, tol, max_iter):
        warn_where(is_affected, category, f"X {text}", _CALLER)


def _findings(
    result: ICAResult, status: Array, n_wanted: int, tol: float, max_iter: int
) -> Iterator[tuple[type[Warning], Array, str]]:
    """Each kind of trouble, the problems that have it, and a text about the first of them."""
    if (affected := status == Status.RANK_DEFICIENT).any():
        text = (
            f"has rank {to_numpy(result.rank)[affected][0]}, so it holds fewer than {n_wanted} sources: "
            "channels are flat, duplicated or sums of others. Those that it holds were separated; "
            "see result.rank."
        )
        yield RankWarning, affected, text
    if (has_diverged := status == Status.DIVERGED).any():
        text = "has diverged; see result.status. Use a smaller step, or a start that suits the data's scale."
        yield ConvergenceWarning, has_diverged, text
    if tol == 0:
        return
    converged, outlier = to_numpy(result.converged), to_numpy(result.outlier)
    n_sources = np.count_nonzero(to_numpy(result.scale), axis=-1)
    if (affected := ~converged & ~has_diverged & (n_sources > 0)).any():
        text = (
            f"has not converged to tol={tol:g} in {max_iter} iterations; see result.converged. "
            "Raise max_iter, or go on with init=result."
        )
        yield ConvergenceWarning, affected, text
    if (affected := outlier >= 0).any():
        text = (
            f"has a huge outlier at sample {outlier[affected][0]}, which can spoil the separation; see "
            "result.outlier. If it is a glitch, pass reject=True, or give it a sample_weight of 0."
        )
        yield OutlierWarning, affected, text
    n_unclear = n_sources - to_numpy(result.identifiable).sum(axis=-1)
    if (affected := converged & (n_unclear > 0)).any():
        text = (
            f"has {n_unclear[affected][0]} sources that are not identifiable: other mixtures of them fit as "
            "well. They cannot be told from Gaussian in this many samples, or are real signals such as BPSK "
            "in complex data. See result.identifiable."
        )
        yield IdentifiabilityWarning, affected, text
