"""A first pass over a recording: it checks every sample, and keeps a bounded sample of the frames."""

import heapq
from collections.abc import Iterable, Iterator

import numpy as np

from .._core.backends import namespace, to_numpy, working_on
from .._core.inputs import check_finite
from .._core.interfaces import Array
from .._core.linalg import diagonal, to_double
from .._core.samples import covariance
from .frames import OVERLAP, framed
from .recording import Reader, fewest_frames

# The sample holds this many entries, within these numbers of frames.
_SAMPLE_ENTRIES, _SAMPLE_FRAMES = 2**23, (320, 1024)
_LEAST_OFFSET = 0.01  # A constant is removed above this share of a microphone's power.


def survey(reader: Reader) -> tuple[Reader, Array, Array, int]:
    """The reader with any offset that was found, some frames, their covariance, and the number of samples.

    The frames are (microphones, frames, size), from all over the recording, and none is silent. The
    covariance is that of the microphones up to a factor, on the host.
    """
    frames, n_samples = _read(reader)
    xp, (n_microphones, _, size) = namespace(frames), frames.shape
    with working_on(frames):
        hops = to_double(xp, frames[..., : size // OVERLAP])
        peak = xp.max(xp.abs(hops))
        moments = covariance(xp, xp.reshape(hops / peak, (n_microphones, -1)))
        offset = xp.sort(xp.mean(hops, axis=-1), axis=-1)[:, hops.shape[1] // 2, None]
        # An offset makes a step at each end, which would outweigh the talkers.
        if reader.offset is None and xp.any((offset / peak) ** 2 > _LEAST_OFFSET * diagonal(xp, moments)):
            return survey(reader._replace(offset=xp.astype(offset, frames.dtype)))
    return reader, frames, to_numpy(moments), n_samples


def _read(reader: Reader) -> tuple[Array, int]:
    name, n_samples = reader.recording.name, 0

    def checked() -> Iterator[Array]:
        nonlocal n_samples
        for block in reader.blocks():
            check_finite(block, name, first_sample=n_samples)
            n_samples += block.shape[-1]
            yield block

    if not (frames := _sample(framed(checked(), reader.size))):
        raise ValueError(f"{name} holds no sound: it is digital silence throughout.")
    if len(frames) < fewest_frames(frames[0].shape[0]):
        raise ValueError(f"{name} holds too little sound: all but a moment of it is digital silence.")
    return namespace(frames[0]).stack(frames, axis=1), n_samples


def _sample(blocks: Iterable[Array]) -> list[Array]:
    """A weighted reservoir sample. Louder frames are likelier, so that pauses do not crowd out speech."""
    generator, number = np.random.default_rng(0), 0
    kept: list[tuple[float, int, Array]] = []
    for frames in blocks:
        xp, (n_microphones, count, size) = namespace(frames), frames.shape
        most = np.clip(_SAMPLE_ENTRIES // (n_microphones * size), *_SAMPLE_FRAMES)
        weights = np.sqrt(to_numpy(xp.max(xp.abs(frames), axis=(0, 2))).astype(float))
        keys = weights / generator.exponential(size=count)
        for i in np.flatnonzero(weights).tolist():
            if len(kept) < most or keys[i] > kept[0][0]:
                add = heapq.heappush if len(kept) < most else heapq.heapreplace
                add(kept, (keys[i], number + i, xp.asarray(frames[:, i, :], copy=True)))
        number += count
    return [frame for *_, frame in sorted(kept, key=lambda entry: entry[1])]
