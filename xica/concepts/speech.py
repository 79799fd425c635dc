"""From a user's recordings, of any length and rate, to a row of features for each."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._core import sizes
from .._core.backends import Backend, load, move_like, namespace, resolve_backend, stage, to_numpy, working_on
from .._core.checks import check_choice, check_count, check_whole
from .._core.inputs import as_floating
from .._core.interfaces import Array
from .._core.stacks import pad
from ..io.audio import read_audio
from .cepstrum import WINDOW_SECONDS, frame_sizes, word_cepstra
from .items import Items, collect, goes_to_gpu, is_path

MAX_SECONDS = 30
_RATES = (4000, 768_000)


class Speech(NamedTuple):
    """The distinct recordings, read and checked."""

    items: Items
    waves: list[Array]
    rates: list[int]


def speech_features(
    utterances: Any, sample_rate: int | None = None, *, average: bool = False, backend: Backend = None
) -> Array:
    """The slides' 120 mel-cepstral values of each spoken word, without the silence around it.

    Parameters
    ----------
    utterances, sample_rate
        As in `xica.learn_concepts`.
    average
        Average each tenth of the speech and skip pauses. The slides pick ten frames instead.
    backend
        As in `xica.auxica`.

    Returns
    -------
    (utterances, 120)
        Coefficients 1 to 12 at each of ten times, in single precision.
    """
    check_choice("average", average, (True, False))
    speech = read_speech(collect(utterances, "utterances"), sample_rate)
    return speech.items.like(describe_speech(speech, average, resolve_backend(backend)))


def read_speech(items: Items, sample_rate: int | None) -> Speech:
    words = [_read(items, number, sample_rate) for number in range(len(items.distinct))]
    return Speech(items, [wave for wave, _ in words], [rate for _, rate in words])


def _read(items: Items, number: int, sample_rate: Any) -> tuple[Array, int]:
    item, label = items.distinct[number], items.label(number)
    if is_path(item):
        channels, rate = read_audio(item, MAX_SECONDS)
        wave, rate = channels.mean(axis=0), check_count(f"The sample rate of {label}", rate, *_RATES)
    else:
        rate = check_whole("sample_rate", sample_rate, *_RATES)
        wave = as_floating(item, label)
    if wave.ndim != 1:
        raise ValueError(
            f"{label} has shape {tuple(wave.shape)}. Pass a list with a one-dimensional array for each "
            "word, and average the channels of stereo."
        )
    if wave.shape[0] < 2 * frame_sizes(rate)[0]:
        raise ValueError(
            f"{label} is too short: it lasts {1000 * wave.shape[0] / rate:.0f} ms at {rate} Hz, and a word "
            f"needs at least {2000 * WINDOW_SECONDS:.0f} ms."
        )
    if wave.shape[0] > MAX_SECONDS * rate:
        raise ValueError(f"{label} is over the limit of {MAX_SECONDS} s. A recording must hold one word.")
    return wave, rate


def describe_speech(speech: Speech, average: bool, backend: str | None) -> Array:
    rate = min(speech.rates)
    waves = [stage(_resampled(*word, rate), backend) for word in zip(speech.waves, speech.rates, strict=True)]
    lengths = np.array([wave.shape[0] for wave in waves])
    ranked = np.argsort(lengths)  # Neighbours then need little padding.
    on_gpu = goes_to_gpu(waves[0], backend)

    def of_block(block: slice) -> Array:
        numbers = ranked[block]
        with working_on(waves[0]):
            padded = [pad(move_like(waves[n], waves[0]), int(lengths[numbers[-1]]), 0) for n in numbers]
            stack = load(namespace(padded[0]).stack(padded), backend)
            ends = move_like(lengths[numbers], stack)
            normalised = _normalised(stack, ends, lambda row: speech.items.label(numbers[row]))
            return namespace(stack).reshape(word_cepstra(normalised, ends, rate, average), (len(numbers), -1))

    blocks = _blocks(lengths[ranked], sizes.WORD_SAMPLES[on_gpu])
    by_length = speech.items._replace(order=np.argsort(ranked)[speech.items.order])
    return by_length.rows(of_block, blocks, isinstance(waves[0], np.ndarray) and not on_gpu)


def _resampled(wave: Array, own_rate: int, rate: int) -> Array:
    if own_rate == rate:
        return wave
    from scipy.signal import resample_poly

    return resample_poly(to_numpy(wave), rate, own_rate, padtype="edge")


def _blocks(lengths: Array, most_samples: int) -> list[slice]:
    """Runs of the ascending `lengths` that hold at most so many samples once they are padded."""
    blocks, stop = [], len(lengths)
    while stop:
        blocks.append(slice(max(stop - max(most_samples // int(lengths[stop - 1]), 1), 0), stop))
        stop = blocks[-1].start
    return blocks[::-1]


def _normalised(waves: Array, lengths: Array, label: Callable[[int], str]) -> Array:
    """Without offset, at a peak of 1 and in single precision."""
    xp = namespace(waves)
    is_inside = xp.arange(waves.shape[1], device=waves.device) < lengths[:, None]
    waves = xp.where(is_inside, waves - waves[:, :1], 0.0)  # A constant becomes exactly zero.
    mean = xp.sum(waves, axis=1, keepdims=True) / xp.astype(lengths[:, None], waves.dtype)
    waves = xp.where(is_inside, waves - mean, 0.0)
    peak = xp.max(xp.abs(waves), axis=1, keepdims=True)
    for row, value in enumerate(to_numpy(peak)[:, 0]):
        if not 0 < value < np.inf:
            fault = "is silent" if value == 0 else "holds NaN or an infinity"
            raise ValueError(f"{label(row)} {fault}. Record it again, or leave out its pairs.")
    return xp.astype(waves / peak, xp.float32, copy=False)
