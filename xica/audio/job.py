"""A recording of any length, in bounded memory: one pass to find the talkers, and one to separate them."""

import warnings
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from .._core.backends import move_like, namespace, to_numpy, working_on
from .._core.checks import check_choice, check_count
from .._core.interfaces import Array
from .._core.linalg import power
from .._core.report import RankWarning
from .._kernels import Kernels
from .filters import JOINT_METHODS, METHODS, DemixingEstimator, Filters, levelled, with_last_bin
from .frames import WINDOW, analyse, joined, n_frames, synthesise
from .recording import Reader, Recording, check_counts, window_for
from .survey import survey
from .tracking import Tracker

type Reference = int | Literal["all"] | None

_FAINTEST_SOURCE = 1e-10  # In power, beside the strongest.
_FAINTEST_IMAGE = 1e-2
_CALLER = 4  # The stack level of `separate`'s caller, from `_count_sources`.


class Job(NamedTuple):
    reader: Reader
    estimator: DemixingEstimator
    filters: Filters
    n_samples: int
    references: tuple[int, ...]
    """A microphone for each source, at which it is heard unless `is_everywhere`."""
    is_everywhere: bool
    spectra: Array | None
    """Those of the survey, if it saw the whole of a recording that is one block."""

    @property
    def views(self) -> list[tuple[int, ...]]:
        """For each channel of the outputs, each source's microphone."""
        everywhere = [(number,) * len(self.references) for number in range(self.reader.recording.shape[0])]
        return everywhere if self.is_everywhere else [self.references]

    def outputs(self) -> Iterator[Array]:
        """Blocks of (sources, channels, samples)."""
        blocks, offset = joined(self._separated_frames(), self.n_samples), self.reader.offset
        if offset is None:
            return blocks
        # A constant belongs to no talker. Shared out, it lets the outputs still add up.
        shares = to_numpy(offset)[np.transpose(self.views)] / len(self.references)
        return (block + move_like(shares, block) for block in blocks)

    def _separated_frames(self) -> Iterator[Array]:
        may_move = self.reader.n_blocks > 1 and len(self.references) > 1
        tracker = Tracker(self.estimator, self.filters, self.references) if may_move else None
        for X in self.reader.spectra() if self.spectra is None else [self.spectra]:
            with working_on(X):
                filters = tracker.filters_for(X) if tracker else self.filters
                heard = [self._heard(filters.to(view), X) for view in self.views]
            yield heard[0][:, None, ...] if len(heard) == 1 else namespace(X).stack(heard, axis=1)

    def _heard(self, matrices: Array, X: Array) -> Array:
        matrices = with_last_bin(namespace(X).astype(matrices, X.dtype))
        return synthesise(self.estimator.kernels.transform(matrices, X), WINDOW)


def prepare(
    recording: Recording,
    n_sources: int | None,
    method: str,
    reference: Reference,
    window_ms: float | None,
    backend: str | None,
    kernels: Kernels,
) -> Job:
    """Check a recording and the options, read it, and fit filters to it."""
    check_choice("method", method, METHODS)
    check_counts(recording, n_sources)
    name, (n_microphones, _) = recording.name, recording.shape
    chosen = None
    if isinstance(reference, str):
        check_choice("reference", reference, ["all"])
    elif reference is not None:
        chosen = check_count("reference", reference, 0, n_microphones - 1)
    size = window_for(recording, window_ms, method in JOINT_METHODS)
    reader, frames, moments, n_samples = survey(Reader(recording, size, backend))
    if chosen is not None and moments[chosen, chosen] <= _FAINTEST_SOURCE * moments.max():
        raise ValueError(f"Microphone {chosen} of {name} is silent, so it hears no talker. Choose another.")

    count = _count_sources(moments, n_sources or n_microphones, name)
    estimator = DemixingEstimator(count, method, recording.sample_rate / size, kernels)
    with working_on(frames):
        X = analyse(frames, WINDOW)
        filters, references = _loudest_first(estimator.fit(X[:-1, ...]), chosen)
    is_whole = reader.n_blocks == 1 and X.shape[-1] == n_frames(n_samples, size)
    return Job(reader, estimator, filters, n_samples, references, reference == "all", X if is_whole else None)


def _count_sources(moments: Array, n_wanted: int, name: str) -> int:
    powers = np.linalg.eigvalsh(moments)
    rank = int(np.sum(powers > _FAINTEST_SOURCE * powers.max()))
    if rank < n_wanted:
        text = (
            f"Only {rank} of the {len(moments)} channels of {name} carry sound of their own: the others are "
            f"silent, or copies as in dual mono. So {rank} can be separated, not {n_wanted}."
        )
        warnings.warn(text, RankWarning, stacklevel=_CALLER)
    return min(rank, n_wanted)


def _loudest_first(filters: Filters, reference: int | None) -> tuple[Filters, tuple[int, ...]]:
    """With each source's microphone: unless one was chosen, the first that hears it well."""
    xp = namespace(filters.mixing)
    levels = to_numpy(xp.sum(power(xp, levelled(filters.mixing)[0]), axis=0))
    first_good = np.argmax(levels >= _FAINTEST_IMAGE * levels.max(axis=0), axis=0)
    references = first_good if reference is None else np.full_like(first_good, reference)
    order = np.argsort(-levels[references, range(len(references))])
    return filters.in_order(move_like(order, filters.mixing)), tuple(references[order].tolist())
