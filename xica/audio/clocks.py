"""Finding when each recorder started, and how fast its clock runs. This works on the host.

Onsets give a rough offset. A drift d then turns the phase between two channels by ``2 pi f d t``, so it is
the d whose undoing makes them most coherent (Miyabe, Ono and Makino 2015). An offset or a drift is accepted
only if it clearly raises the coherence.
"""

import functools
from collections.abc import Sequence

import numpy as np

from .._core.backends import to_numpy
from .._core.interfaces import Array
from .._core.linalg import power
from .frames import analyse
from .recorders import Clock, Recorders
from .recording import Recording

_RATE, _EXCERPT_S = 8000, 150
_LONGEST_OFFSET_S, _MOST_DRIFT = 65, 250e-6
_TRAVEL_S = 0.025  # Sound goes 8.6 m in this time, so a smaller offset may be a place in the room.
_ONSET_WINDOW, _ONSET_BANDS = 256, 16
_WINDOW, _BANDS = 2048, 64
_HERTZ = np.arange(_WINDOW // 2)[:, None] * (_RATE / _WINDOW)
_FEWEST_FRAMES = 4
_CLEAR = 4.0  # A t statistic over the bands.
_LATE_S, _LEAST_ECHO, _MUCH = 0.012, 0.008, 1.15
_FRAMES_PER_POINT, _MOST_REMAINING_DRIFT = 40, 2e-6


def synchronised(parts: Sequence[Recording], reference: int) -> Recorders:
    seconds = [part.shape[1] / part.sample_rate for part in parts for _ in range(part.shape[0])]
    probe = Recorders(parts, int(np.argmax(seconds)), rate=_RATE)
    start, audio = _loudest_excerpt(probe)
    onsets = functools.cache(lambda channel: _onsets(audio[channel]))

    def relate(known: int, channel: int) -> Clock | None:
        found = _relative_clock(audio[known], audio[channel], _likeliest_lag(onsets(known), onsets(channel)))
        return found and found._replace(offset_s=found.offset_s - found.drift * start)

    clocks = {reference: Clock()}
    for channel in sorted(range(len(audio)), key=lambda channel: abs(channel - reference))[1:]:
        # The channels of one recorder must get exactly one clock. Its neighbour is the likeliest to share it.
        neighbour, found = channel - (1 if channel > reference else -1), []
        leaders = {clock: number for number, clock in clocks.items()}.values()
        for known in dict.fromkeys([neighbour, *leaders, reference]):
            if (clock := relate(known, channel)) == Clock():
                found = [clocks[known]]
                break
            found += [clocks[known].then(clock)] if clock else []
        clocks[channel] = found[-1] if found else Clock()
    ordered = [clocks[channel] for channel in range(len(audio))]
    if probe.shape[1] > _EXCERPT_S * _RATE and any(map(any, ordered)):
        ordered = _refined(Recorders(parts, reference, ordered, _RATE))
    return Recorders(parts, reference, ordered)


def _loudest_excerpt(probe: Recorders) -> tuple[float, Array]:
    """When it starts, and its samples."""

    def loudness(numbered: tuple[int, Array]) -> float:
        return np.log(np.nansum(abs(np.diff(numbered[1])), axis=1, dtype=float) + 1e-300).sum()

    blocks = enumerate(map(to_numpy, probe.blocks(_EXCERPT_S * _RATE)))
    number, audio = max(blocks, key=loudness, default=(0, np.zeros((probe.shape[0], 0))))
    return number * _EXCERPT_S, _levelled(audio)


def _levelled(audio: Array) -> Array:
    audio = np.where(np.isfinite(audio), audio, 0)
    peak = abs(audio).max(axis=1, keepdims=True, initial=0)
    return (audio / np.where(peak > 0, peak, 1)).astype(np.float32)


def _spectra(samples: Array, size: int, hop: int) -> Array:
    """(bins, frames)."""
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, (0, size)), size)[::hop]
    return analyse(frames[None], "hann")[:-1, 0]


def _onsets(samples: Array) -> Array:
    """How the level of each band changes, as spectra along the frames, padded for correlating."""
    powers = power(np, _spectra(samples, _ONSET_WINDOW, _ONSET_WINDOW // 2))
    powers = powers.reshape(_ONSET_BANDS, -1, powers.shape[1]).sum(axis=1)
    changes = np.diff(np.log(powers + 1e-2 * powers.mean(axis=1, keepdims=True) + 1e-20))
    return np.fft.rfft(changes, 2 << changes.shape[1].bit_length())


def _likeliest_lag(known: Array, other: Array) -> int:
    """In samples."""
    match = np.fft.irfft(np.sum(other * known.conj(), axis=0), max(2 * known.shape[1] - 2, 1))
    lags = np.rint(np.fft.fftfreq(len(match)) * len(match)).astype(int) * (_ONSET_WINDOW // 2)
    return int(lags[np.argmax(np.where(abs(lags) <= _LONGEST_OFFSET_S * _RATE, match, -np.inf))])


def _relative_clock(known: Array, other: Array, lag: int) -> Clock | None:
    """None if the two channels have nothing in common."""
    unshifted = _phases(known, other)
    if abs(lag) > _TRAVEL_S * _RATE:
        shifted = _phases(known[max(-lag, 0) :], other[max(lag, 0) :])
        drift = _best_drift(shifted, _WINDOW / _RATE, _MOST_DRIFT)
        # In music and in loops, onsets match again some beats later.
        if _is_clear(_coherence(shifted, drift) - 2 * _coherence(unshifted, 0)):
            return _clock(shifted, drift, lag)
    drift = _best_drift(unshifted, _WINDOW / _RATE, _MOST_DRIFT)
    return _clock(unshifted, drift, 0) if _is_clear(_coherence(unshifted, drift)) else None


def _clock(phases: Array, drift: float, lag: int) -> Clock:
    """A talker who moves shifts the direct sound as drift does, but changes the late echo altogether.

    So undoing a drift must steady the late echo too. Where neighbouring frames show none, it must gain much,
    and also within each quarter of the time, which it does not if talkers only take turns.
    """
    turned, (old, new) = _turned(phases, drift), (_coherence(phases, own) for own in (0, drift))
    if is_drift := _is_clear(new - old):
        still, late = _late_part(phases), _late_part(turned)
        if np.mean(late[:, 1:] * late[:, :-1].conj()).real > _LEAST_ECHO:
            is_drift = _is_clear(_steady_power(late, 1) - _steady_power(still, 1))
        else:
            is_steadier = _steady_power(turned, 4).sum() > _steady_power(phases, 4).sum()
            is_drift = is_steadier and new.sum() > _MUCH * old.sum()
    if not is_drift:
        drift, turned = 0.0, phases
    if not (drift or lag):
        return Clock()
    delay = np.argmax(abs(np.fft.fftshift(np.fft.irfft(turned.mean(axis=1), _WINDOW)))) - _WINDOW // 2
    return Clock(float(lag + delay - drift * max(-lag, 0)) / _RATE, drift)


def _phases(known: Array, other: Array) -> Array:
    """The cross-spectrum of each frame, at unit magnitude."""
    length = min(len(known), len(other))
    cross = _spectra(other[:length], _WINDOW, _WINDOW) * _spectra(known[:length], _WINDOW, _WINDOW).conj()
    return cross / (abs(cross) + 1e-30)


def _turned(phases: Array, drift: float, step_s: float = _WINDOW / _RATE) -> Array:
    if not drift:
        return phases
    angles = (2 * np.pi * drift * step_s * _HERTZ * (np.arange(phases.shape[1]) + 0.5)).astype(np.float32)
    return phases * (np.cos(angles) + 1j * np.sin(angles))


def _mean_phase(phases: Array, drift: float, step_s: float = _WINDOW / _RATE) -> Array:
    return _turned(phases, drift, step_s).mean(axis=1)


def _coherence(phases: Array, drift: float) -> Array:
    """In each bin, less what chance gives."""
    chance = power(np, phases).mean(axis=1) / phases.shape[1]
    return (power(np, _mean_phase(phases, drift)) - chance) * (phases.shape[1] >= _FEWEST_FRAMES)


def _late_part(phases: Array) -> Array:
    """What lies far from the peak of the cross-correlation."""
    correlations, near = np.fft.irfft(phases, _WINDOW, axis=0), int(_LATE_S * _RATE)
    correlations[(np.argmax(abs(correlations.mean(axis=1))) + np.arange(-near, near + 1)) % _WINDOW] = 0
    return np.fft.rfft(correlations, axis=0)[:-1]


def _steady_power(phases: Array, n_spans: int) -> Array:
    return sum(power(np, span.mean(axis=1)) for span in np.array_split(phases, n_spans, axis=1))


def _is_clear(gains: Array) -> bool:
    bands = gains.reshape(_BANDS, -1).mean(axis=1)
    return bool(bands.sum() > _CLEAR * np.linalg.norm(bands))


def _best_drift(phases: Array, step_s: float, most: float) -> float:
    """An FFT along the frames gives each bin's coherence under all drifts at once."""
    length = 4 << phases.shape[1].bit_length()
    places = _HERTZ * step_s * length  # Of a unit drift in that FFT.
    step = 1 / places.max()
    drifts = np.arange(-(count := int(most / step) + 1), count + 1) * step
    spectrum = power(np, np.fft.fft(phases, length, norm="forward"))
    totals = np.take_along_axis(spectrum, np.rint(-places * drifts).astype(int) % length, axis=1).sum(axis=0)
    drift = drifts[np.argmax(totals)]
    # A parabola through exact values finds the top.
    left, middle, right = (power(np, _mean_phase(phases, drift + k * step, step_s)).sum() for k in (-1, 0, 1))
    return float(drift + step * np.clip((right - left) / max(4 * middle - 2 * (left + right), 1e-30), -2, 2))


def _refined(recorders: Recorders) -> list[Clock]:
    """Over an hour, a hundredth of a ppm counts. So what is left of each drift is measured on all of it."""
    leaders = {clock: recorders.clocks.index(clock) for clock in recorders.clocks if any(clock)}
    points: dict[Clock, list[Array]] = {clock: [] for clock in leaders}
    for block in map(_levelled, recorders.blocks(_FRAMES_PER_POINT * _WINDOW)):
        for clock, channel in leaders.items():
            points[clock].append(_phases(block[recorders.reference], block[channel]).mean(axis=1))
    refined = {Clock(): Clock()}
    for clock, columns in points.items():
        phases, step_s = np.stack(columns, axis=1), _FRAMES_PER_POINT * _WINDOW / _RATE
        drift = _best_drift(phases, step_s, _MOST_REMAINING_DRIFT)
        before, after = (power(np, _mean_phase(phases, own, step_s)) for own in (0, drift))
        refined[clock] = Clock(0, drift * _is_clear(after - before)).then(clock)
    return [refined[clock] for clock in recorders.clocks]
