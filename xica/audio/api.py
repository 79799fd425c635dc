"""The public function: documentation, and the way from a path or an array to a result."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Literal

import numpy as np

from .._core.backends import Backend, move_like, namespace, resolve_backend, stage, working_on
from .._core.inputs import as_floating
from .._core.interfaces import Array
from .._kernels import KernelChoice, resolve_kernels
from ..io.audio import AudioFiles
from .job import Reference, prepare
from .recording import InMemory, Recording
from .transform import as_audio

type FilePath = str | os.PathLike[str]


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Separation:
    """Separated talkers, the loudest first.

    Attributes
    ----------
    sources : (n_sources, samples)
        Each talker as a microphone hears them: undelayed, and at their own level. With
        ``reference="all"``, (n_sources, microphones, samples).
    sample_rate
    reference
        Each talker's microphone, or "all".
    window_ms
        The length of the window that was used.
    """

    sources: Array
    sample_rate: float
    reference: tuple[int, ...] | Literal["all"]
    window_ms: float

    def __repr__(self) -> str:
        sources = f"sources={tuple(self.sources.shape)} {self.sources.dtype}"
        return f"Separation({sources}, sample_rate={self.sample_rate:g}, reference={self.reference!r})"


def separate(
    audio: FilePath | Sequence[FilePath] | Array,
    sample_rate: float | None = None,
    *,
    n_sources: int | None = None,
    method: Literal["auto", "auxica", "auxiva", "ilrma"] = "auto",
    reference: Reference = None,
    window_ms: float | None = None,
    backend: Backend = None,
    kernels: KernelChoice = "auto",
) -> Separation:
    """Separate the talkers, or instruments, in a recording from several microphones.

    Parameters
    ----------
    audio
        A file that libsndfile reads, a list with a file for each microphone, or a (microphones, samples)
        array. Files give float32.
    sample_rate
        Of an array, in hertz.
    n_sources
        The number of talkers. By default, one for each microphone that is not silent or a copy.
    method
        "auto" is "auxica": ICA in each frequency bin, alignment of the bins, and a few sweeps in which
        neighbouring bins share their variances. Or "auxiva" (Gaussian), or "ilrma".
    reference
        The microphone at which the talkers are heard, from 0, or "all". With a microphone for each talker,
        the sources add up to it. By default it is, for each talker, the first that hears them within 20 dB
        of the best: usually 0 for all.
    window_ms
        By default it grows with the length of the recording: 480 for 10 s, and at most 640. It is half of
        that for "auxiva" and "ilrma".
    backend, kernels
        As in `auxica`.

    Warns
    -----
    RankWarning
        If dead or duplicated channels leave fewer sources. The rest of `n_sources` are then silent.

    Examples
    --------
    >>> import xica
    >>> audio = xica.datasets.mixture("sparse", 2, 16000, dtype="float32", seed=0).signals
    >>> xica.separate(audio, 16000).sources.shape
    (2, 16000)
    """
    place = resolve_backend(backend)
    recording, template = _open(audio, sample_rate, place)
    staged = stage(template[:0, ...], place)
    choice = resolve_kernels(kernels, staged)
    with working_on(staged):
        job = prepare(recording, n_sources, method, reference, window_ms, place, choice)
        xp, count, position = namespace(staged), job.estimator.n_sources, 0
        shape = (n_sources or count, len(job.views), job.n_samples)
        sources = xp.zeros(shape, dtype=staged.dtype, device=staged.device)
        for block in job.outputs():
            sources[:count, :, position : (position := position + block.shape[-1])] = move_like(block, staged)
    sources = move_like(sources if job.is_everywhere else sources[:, 0, :], template)
    rate, size = recording.sample_rate, job.reader.size
    return Separation(sources, rate, "all" if job.is_everywhere else job.references, 1000 * size / rate)


def _open(audio: Array, sample_rate: float | None, backend: str | None) -> tuple[Recording, Array]:
    """The recording, and an array of the kind that the result will be."""
    paths = audio if isinstance(audio, list | tuple) else [audio]
    if paths and all(isinstance(path, str | os.PathLike) for path in paths):
        files = AudioFiles(paths)
        if sample_rate not in (None, rate := files.sample_rate):
            raise ValueError(f"{files.name} is at {rate} Hz, not {sample_rate}. Omit sample_rate.")
        return files, np.empty((0, 0), np.float32)
    array = as_floating(audio, "audio")
    array = as_audio(array[None, :] if array.ndim == 1 else array)
    if array.ndim > 2:
        raise ValueError(f"audio must be one recording, (channels, samples), not {tuple(array.shape)}.")
    if sample_rate is None:
        raise ValueError("An array does not say its sample rate. Pass it: separate(audio, 16000).")
    return InMemory(stage(array, backend), sample_rate), array
