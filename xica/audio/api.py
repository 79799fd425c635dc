"""The public function: documentation, and the way from a path or an array to a result."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Literal

import numpy as np

from .._core.backends import Backend, move_like, namespace, resolve_backend, stage, working_on
from .._core.inputs import as_floating
from .._core.interfaces import Array
from .._core.sizes import AUDIO_BLOCK_SAMPLES
from .._core.stacks import spans
from .._kernels import KernelChoice, resolve_kernels
from ..io.audio import AudioFiles, AudioSource, is_audio_source
from .job import Job, Options, Reference
from .recording import InMemory, Recording
from .transform import as_audio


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
    residual : (samples,)
        All else that the reference microphone heard: with the sources, it adds up to that. Where talkers have
        different microphones, it is taken at the loudest talker's. With ``reference="all"``, (microphones,
        samples).
    offset_s : (microphones,)
        How much later a sound at the start came in each channel than in the reference.
    drift_ppm : (microphones,)
        How much faster each channel's clock ran than the reference's, in parts per million.
    """

    sources: Array
    sample_rate: float
    reference: tuple[int, ...] | Literal["all"]
    window_ms: float
    residual: Array
    offset_s: Array
    drift_ppm: Array

    def __repr__(self) -> str:
        sources = f"sources={tuple(self.sources.shape)} {self.sources.dtype}"
        return f"Separation({sources}, sample_rate={self.sample_rate:g}, reference={self.reference!r})"


def separate(
    audio: AudioSource | Sequence[AudioSource] | Array,
    sample_rate: float | None = None,
    *,
    n_sources: int | None = None,
    dereverberate: bool = False,
    synchronise: Literal["auto"] | bool = "auto",
    method: Literal["auto", "auxica", "auxiva", "ilrma"] = "auto",
    reference: Reference = None,
    window_ms: float | None = None,
    backend: Backend = None,
    kernels: KernelChoice = "auto",
) -> Separation:
    """Find the talkers, or instruments, in a recording from several microphones, and separate them.

    Parameters
    ----------
    audio
        A file, a list with a file for each recorder, or a (microphones, samples) array. Files give float32.
        They may differ in length and rate, and the output has those of the reference's.
    sample_rate
        Of an array, in hertz.
    n_sources
        The number of talkers. By default they are counted, up to the number of microphones. More than that
        are separated by masks, as in `cacgmm`.
    dereverberate
        Whether to remove late echo, as `wpe` does. The residual then holds it.
    synchronise
        "auto" finds and undoes offsets of up to a minute and clock drift of up to 200 ppm between channels.
        False takes the channels as they are.
    method
        "auto" is "auxica": ICA in each frequency bin, alignment of the bins, and a few sweeps in which
        neighbouring bins share their variances. Or "auxiva" (Gaussian), or "ilrma".
    reference
        The microphone at which the talkers are heard, from 0, or "all". By default it is, for each talker,
        the first that hears them within 20 dB of the best: usually 0 for all.
    window_ms
        By default it is chosen from the recording: at most 480 for 10 s, and never more than 640.
    backend, kernels
        As in `auxica`.

    Warns
    -----
    RankWarning
        If channels are dead or duplicated. Any of `n_sources` that the others cannot give are silent.
    IdentifiabilityWarning
        If there is only steady sound. By default there are then no sources.

    Examples
    --------
    >>> import numpy as np, xica
    >>> rng = np.random.default_rng(0)
    >>> talkers = rng.normal(size=(2, 48000)) * np.repeat(rng.random((2, 24)) ** 4, 2000, axis=1)
    >>> audio = rng.normal(size=(3, 2)) @ talkers + 0.01 * rng.normal(size=(3, 48000))
    >>> result = xica.separate(audio, 16000, reference=0)
    >>> result.sources.shape, np.allclose(result.sources.sum(axis=0) + result.residual, audio[0])
    ((2, 48000), True)
    """
    place = resolve_backend(backend)
    parts, template = _open(audio, sample_rate, place)
    staged = stage(template[:0, ...], place)
    choice = resolve_kernels(kernels, staged)
    with working_on(staged):
        options = Options(n_sources, method, reference, window_ms, dereverberate, synchronise)
        job = Job(parts, options, place, choice)
        xp, count, rate, position = namespace(staged), len(job.references), job.recorders.sample_rate, 0
        shape = ((n_sources or count) + 1, len(job.channels), job.recorders.shape[1])
        outputs = xp.zeros(shape, dtype=staged.dtype, device=staged.device)
        for block in map(move_like, job.outputs(), itertools.repeat(staged)):
            span = slice(position, position := position + block.shape[-1])
            outputs[:count, :, span], outputs[-1, :, span] = block[:-1, ...], block[-1, ...]
        order = job.activity.order()
        for span in spans(shape[-1] * (order != sorted(order)), AUDIO_BLOCK_SAMPLES):
            outputs[:count, :, span] = xp.stack([outputs[number, :, span] for number in order])
        outputs = outputs if job.is_everywhere else outputs[:, 0, :]
        clocks = xp.astype(move_like(np.transpose(job.recorders.clocks) * [[1], [1e6]], staged), staged.dtype)
        arrays = outputs[:-1, ...], outputs[-1, ...], clocks[0, :], clocks[1, :]
    sources, *others = (move_like(array, template) for array in arrays)
    references = tuple(job.references[number] for number in order)
    return Separation(
        sources, rate, "all" if job.is_everywhere else references, 1000 * job.size / rate, *others
    )


def _open(audio: Array, sample_rate: float | None, backend: str | None) -> tuple[Sequence[Recording], Array]:
    """What each recorder holds, and an array of the kind that the result will be."""
    items = audio if isinstance(audio, list | tuple) else [audio]
    if items and all(map(is_audio_source, items)):
        files = [AudioFiles([item]) for item in items]
        if sample_rate not in (None, *(file.sample_rate for file in files)):
            raise ValueError(
                f"{files[0].name} is at {files[0].sample_rate} Hz, not {sample_rate}. Omit sample_rate."
            )
        return files, np.empty((0, 0), np.float32)
    array = as_floating(audio, "audio")
    array = as_audio(array[None, :] if array.ndim == 1 else array)
    if array.ndim > 2:
        raise ValueError(f"audio must be one recording, (channels, samples), not {tuple(array.shape)}.")
    if sample_rate is None:
        raise ValueError("An array does not say its sample rate. Pass it: separate(audio, 16000).")
    return [InMemory(stage(array, backend), sample_rate)], array
