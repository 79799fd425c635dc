"""A recording of any length, in bounded memory: passes to find the talkers, and one to separate them."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from .._core.backends import namespace, working_on
from .._core.checks import check_choice, check_count
from .._core.interfaces import Array
from .._core.report import RankWarning
from .._core.stacks import join, pad
from .._kernels import Kernels
from ..separation.report import IdentifiabilityWarning
from .activity import Activity
from .clocks import synchronised
from .echo import Dereverberator
from .filters import JOINT_METHODS, METHODS
from .frames import WINDOW, analyse, framed, joined, synthesise, window_size
from .gaps import Gaps
from .images import first_good_microphones
from .linear import LinearSplitter
from .masking import MaskSplitter
from .probing import Prober, first_window
from .recorders import Recorders
from .recording import MAX_SOURCES, Reader, Recording, check_counts, check_length
from .survey import Sample, survey

type Reference = int | Literal["all"] | None

_MASK_WINDOW_MS, _MOVING_WINDOW_MS = 160, 96
_SURE = 4  # In log odds.
_CALLER = 4  # The stack level of `separate`'s caller, from a method that `Job.__init__` calls.


class Options(NamedTuple):
    """Those of `separate`."""

    n_sources: int | None
    method: str
    reference: Reference
    window_ms: float | None
    dereverberate: bool
    synchronise: bool | str

    def check(self, name: str, n_microphones: int) -> None:
        check_choice("method", self.method, METHODS)
        check_choice("dereverberate", self.dereverberate, [False, True])
        check_choice("synchronise", self.synchronise, ["auto", False, True])
        check_counts(name, n_microphones, self.n_sources)
        if isinstance(self.reference, str):
            check_choice("reference", self.reference, ["all"])
        elif self.reference is not None:
            check_count("reference", self.reference, 0, n_microphones - 1)

    @property
    def microphone(self) -> int | None:
        return None if self.reference is None or isinstance(self.reference, str) else int(self.reference)


class Job:
    """Making one checks the options, reads the recording, and fits filters to it."""

    def __init__(
        self, parts: Sequence[Recording], options: Options, backend: str | None, kernels: Kernels
    ) -> None:
        options.check(parts[0].name, n_microphones := sum(part.shape[0] for part in parts))
        self.recorders = recorders = Recorders(parts, chosen := options.microphone or 0)
        check_length(recorders, options.window_ms)
        if options.synchronise:
            self.recorders = recorders = synchronised(parts, chosen)
        self._reader, sample = survey(Reader(recorders, backend), shared := recorders.shared_span())
        with working_on(sample.audio):
            if not sample.has_room_for(first_window(sample, options.window_ms, False)):
                raise ValueError(
                    f"{recorders.name} holds too little sound: all but a moment of it is digital silence, or "
                    "lacks a recorder."
                )
            rank = self._rank(sample, options)
            if options.dereverberate:
                dereverberator = Dereverberator.fitted(sample.audio, sample.sample_rate, sample.usable)
                del sample
                self._reader, sample = survey(self._reader._replace(dereverberator=dereverberator), shared)
            self.size, self._splitter = self._fitted(sample, rank, options, kernels)
            self._gaps = Gaps(recorders.spans(), recorders.shape[1], sample, self.size)

        levels = self._splitter.levels if self._splitter else np.zeros((n_microphones, 0))
        own = first_good_microphones(levels) if options.microphone is None else [chosen] * levels.shape[1]
        self.references = tuple(own)
        """Each talker's microphone."""
        self.reference = own[np.argmax(levels[own, range(len(own))])] if own else chosen
        """That of the loudest, and of the residual."""
        self.is_everywhere = options.reference == "all"
        self.channels = list(range(n_microphones)) if self.is_everywhere else [self.reference]
        self.activity = Activity(len(own), recorders.sample_rate, self._reader.peak or 1)
        """Of the blocks that `outputs` has given."""

    def outputs(self) -> Iterator[Array]:
        """Blocks of (talkers and then the residual, channels, samples)."""
        held, count = [], len(self.references)

        def blocks() -> Iterator[Array]:
            for block in self._reader.blocks():
                held.append(join([block[number : number + 1, :] for number in self.channels]))
                yield block

        for talkers in joined(self._separated_frames(blocks()), self.recorders.shape[1]):
            with working_on(talkers):
                xp, heard, length = namespace(talkers), join(held, 1), talkers.shape[-1]
                held[:] = [heard[:, length:]]
                if rows := [number * self.is_everywhere for number in self.references]:
                    self.activity.add(xp.stack([talkers[k, row, :] for k, row in enumerate(rows)]))
                talkers = xp.astype(talkers, heard.dtype) * self._reader.peak
                total = xp.sum(talkers[count if talkers.shape[0] > count else 0 :, ...], axis=0)
                block = xp.concat([talkers[:count, ...], (heard[:, :length] - total)[None, ...]])
            yield block

    def _separated_frames(self, blocks: Iterator[Array]) -> Iterator[Array]:
        """Where the talkers have different microphones, their sum at the residual's follows them."""
        microphones, first = sorted({*self.channels, *self.references}), 0
        for frames in framed(self._reader.cleaned(blocks), self.size):
            xp, n_frames = namespace(frames), frames.shape[1]
            if not self._splitter:
                shape = 1, len(self.channels), *frames.shape[1:]
                yield xp.zeros(shape, dtype=frames.dtype, device=frames.device)
            elif n_frames:
                with working_on(frames):
                    X, is_complete = self._gaps.filled(analyse(frames, WINDOW)[:-1, ...], first)
                    found = self._splitter.images(X, microphones, is_complete)
                    images = dict(zip(microphones, found, strict=True))
                    heard = [images[number] for number in self.channels]
                    if len(images) > len(heard):
                        own = [images[number][:, k : k + 1, :] for k, number in enumerate(self.references)]
                        heard = [join([*own, xp.sum(heard[0], axis=1, keepdims=True)], 1)]
                    parts = (synthesise(pad(Y, Y.shape[0] + 1, 0), WINDOW) for Y in heard)
                    frames = xp.stack(list(parts), axis=1)
                yield frames
            first += n_frames

    def _rank(self, sample: Sample, options: Options) -> int:
        (rank, is_silent), name = sample.rank(), self.recorders.name
        if (chosen := options.microphone) is not None and is_silent[chosen]:
            raise ValueError(
                f"Microphone {chosen} of {name} is silent, so it hears no talker. Choose another."
            )
        if rank < min(options.n_sources or MAX_SOURCES, len(is_silent)):
            text = (
                f"Only {rank} of the {len(is_silent)} channels of {name} carry sound of their own: the "
                f"others are silent, or copies as in dual mono. So filters can separate at most {rank}."
            )
            warnings.warn(text, RankWarning, stacklevel=_CALLER)
        return min(rank, MAX_SOURCES)

    def _fitted(
        self, sample: Sample, rank: int, options: Options, kernels: Kernels
    ) -> tuple[int, LinearSplitter | MaskSplitter | None]:
        """The window, and what separates the blocks."""
        name, rate, count = self.recorders.name, sample.sample_rate, options.n_sources
        is_joint = options.method in JOINT_METHODS
        size = first_window(sample, options.window_ms, is_joint)
        if count and count > sample.audio.shape[0] and rank > 1:
            size = size if options.window_ms else min(size, window_size(rate, _MASK_WINDOW_MS))
            return size, MaskSplitter.fitted(kernels, sample.spectra(size), count, rate / size)

        prober, usual = Prober(sample, rank, kernels), first_window(sample, None, False)
        n_wanted = min(count or 0, rank)
        if rank > max(n_wanted, 1):
            # A talker beyond those asked for must be known too, or their sound would be shared among them.
            counted = prober.count(usual if sample.has_room_for(usual) else size, _SURE if n_wanted else 0)
            count = max(counted, n_wanted)
        else:
            count = rank
        n_wanted, n_outputs = n_wanted or count, rank
        if not (options.window_ms or is_joint) and count:
            if n_wanted == count and prober.do_talkers_move(size, count):
                size = window_size(rate, _MOVING_WINDOW_MS)
                return size, MaskSplitter.fitted(kernels, sample.spectra(size), count, rate / size)
            size = prober.best_window(size, count)
            n_outputs = prober.best_n_outputs(size, count)
        probe = prober.probe(size, options.method if is_joint else "auxica", n_outputs)
        if 1 < count < n_outputs and not is_joint:
            probe = prober.realigned(probe, size)
        if not count or (probe.evidence.is_steady and rank > 1):
            text = f"{name} holds only steady sound, such as tones or noise, which is left in the residual."
            warnings.warn(text, IdentifiabilityWarning, stacklevel=_CALLER)
        if not count:
            return size, None
        is_long = self._reader.n_blocks > 1
        return size, LinearSplitter(probe, count, n_wanted, prober.pauses, is_long, options.dereverberate)
