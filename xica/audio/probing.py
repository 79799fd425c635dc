"""Trial fits to a sample, which choose the number of talkers and the window."""

import math
from typing import NamedTuple

from .._core.backends import move_like, namespace, to_numpy
from .._core.interfaces import Array
from .._core.linalg import power, with_bits
from .._kernels import Kernels
from .counting import Evidence, gather_evidence, likeliest_count
from .filters import DemixingEstimator, Filters
from .frames import OVERLAP, window_size
from .images import BINS_PER_GROUP, source_powers
from .recording import SHORTEST_FIRST_WINDOW_MS, fewest_frames
from .sharing import fit_shares, group_loudness, group_powers, pause_powers
from .survey import Sample

_WINDOW_MS_AT_ONE_SECOND, _WINDOW_GROWTH = 200, 0.38  # The second is a power of the length.
_FIRST_WINDOW_MS, _SHORTEST_WINDOW_MS = (SHORTEST_FIRST_WINDOW_MS, 640), 48
# Probes take the bins below this frequency, or as many as hold this share of the power.
_LOW_HZ, _LOW_SHARE = 4000, 0.8
# What one filter cannot catch of a talker spills into the spare outputs. Where that is late echo, halving the
# window about triples it. So the window is halved only while the spill falls by this factor.
_FALL = 0.8
# With few frames for each output, ICA overfits. Then a dry room, where little spills, bears a shorter window.
# Elsewhere a few spare outputs are better than many.
_FEW_FRAMES_PER_OUTPUT, _DRY_SPILL, _N_SPARE = 14, 0.03, 2
# Much spill that hardly depends on the window, with little noise, means that talkers move.
_MOVING_SPILL, _MOST_RISE_IF_MOVING, _LITTLE_NOISE = 0.09, 1.4, 0.05


class Probe(NamedTuple):
    """A fit with all outputs, the likeliest talker first."""

    estimator: DemixingEstimator
    filters: Filters
    powers: Array
    """Of the outputs, in each group of bins."""
    evidence: Evidence


def first_window(sample: Sample, window_ms: float | None, is_joint: bool) -> int:
    """A long window spans more of the room's echo, and a short one leaves more frames to learn from."""
    (n_microphones, n_samples), rate = sample.audio.shape, sample.sample_rate
    n_windows = fewest_frames(n_microphones) / OVERLAP
    if window_ms is None:
        shortest, longest = _FIRST_WINDOW_MS
        balanced = _WINDOW_MS_AT_ONE_SECOND * (n_samples / rate) ** _WINDOW_GROWTH
        # IVA and ILRMA fall into swapped bands more often as frames get fewer.
        preferred = min(balanced, longest) / (2 if is_joint else 1)
        window_ms = max(shortest, min(preferred, 500 * n_samples / rate / n_windows))
        while window_ms > 2 * shortest and not sample.has_room_for(window_size(rate, window_ms)):
            window_ms /= 2
    return window_size(rate, window_ms)


class Prober:
    """Each fit is made when it is first needed."""

    def __init__(self, sample: Sample, rank: int, kernels: Kernels) -> None:
        self._sample, self._rank, self._kernels = sample, rank, kernels
        self._probes: dict[tuple[int, int, int, str], Probe] = {}
        self._spills: dict[tuple[int, int], tuple[float, float]] = {}
        self._low_share = 0.0
        self.pauses = pause_powers(sample)

    def count(self, size: int, least_log_odds: float = 0) -> int:
        is_steady = self.probe(size).evidence.is_steady
        return 0 if is_steady else likeliest_count(*self.evidence(size), least_log_odds)

    def evidence(self, size: int) -> tuple[Evidence, Evidence]:
        """At this window, and at half of it."""
        return self.probe(size).evidence, self.probe(_half(size), is_low=True).evidence

    def do_talkers_move(self, size: int, count: int) -> bool:
        if not 1 < count < self._rank or self._has_few_frames(size):
            return False
        (spill, _), (shorter, noise) = self._spill(size, count), self._spill(_half(size), count)
        return (
            max(_MOVING_SPILL, _FALL * spill) < shorter < _MOST_RISE_IF_MOVING * spill
            and noise < _LITTLE_NOISE
        )

    def best_window(self, size: int, count: int) -> int:
        if not 0 < count < self._rank:
            return size
        if count == 1:  # No other talker has to be cancelled, and noise is better told from speech.
            return _half(size)
        if self._has_few_frames(size):
            is_dry = count + _N_SPARE < self._rank and self._spill(_half(size), count)[0] < _DRY_SPILL
            return _half(size) if is_dry else size
        while 1000 * _half(size) >= _SHORTEST_WINDOW_MS * self._sample.sample_rate and (
            self._spill(_half(size), count)[0] < _FALL * self._spill(size, count)[0]
        ):
            size = _half(size)
        return size

    def best_n_outputs(self, size: int, count: int) -> int:
        return min(count + _N_SPARE, self._rank) if count > 1 and self._has_few_frames(size) else self._rank

    def _has_few_frames(self, size: int) -> bool:
        return bool(self._sample.usable(size).sum() < _FEW_FRAMES_PER_OUTPUT * self._rank)

    def probe(self, size: int, method: str = "auxica", n_outputs: int = 0, is_low: bool = False) -> Probe:
        key = size, self._n_low(size) if is_low else size // 2, n_outputs or self._rank, method
        if is_low and (size, size // 2, *key[2:]) in self._probes:
            return self.probe(size, method, n_outputs)
        if key not in self._probes:
            X = self._sample.spectra(size)[: key[1], ...]
            xp, bin_hz = namespace(X), self._sample.sample_rate / size
            if not self._low_share:
                totals = to_numpy(xp.cumulative_sum(xp.sum(power(xp, X), axis=(1, 2))))
                self._low_share = max(2 * _LOW_HZ / bin_hz / size, (totals < _LOW_SHARE * totals[-1]).mean())
            estimator = DemixingEstimator(key[2], method, bin_hz, self._kernels)
            self._probes[key] = self._fitted(estimator, X, size)
        return self._probes[key]

    def realigned(self, probe: Probe, size: int) -> Probe:
        """Spare outputs mislead the aligner, which does better once the sweeps after it have cleaned them."""
        return self._fitted(probe.estimator, self._sample.spectra(size), size, probe.filters)

    def _fitted(
        self, estimator: DemixingEstimator, X: Array, size: int, earlier: Filters | None = None
    ) -> Probe:
        xp, filters, n_low = namespace(X), estimator.fit(X, earlier), self._n_low(size)
        powers = group_powers(source_powers(self._kernels, X, filters.demixing))
        mixing = with_bits(xp, filters.mixing[:n_low, ...], 32)
        found = gather_evidence(powers[: n_low // BINS_PER_GROUP, ...] * group_loudness(mixing), mixing)
        order = move_like(found.order, X)
        return Probe(estimator, filters.in_order(order), xp.take(powers, order, axis=1), found)

    def _n_low(self, size: int) -> int:
        return min(8 * math.ceil(self._low_share * size / 16), size // 2)

    def _spill(self, size: int, count: int) -> tuple[float, float]:
        """The talkers' power in the spare outputs, and the noise, each beside that in their own."""
        if (size, count) not in self._spills:
            probe, n_low = self.probe(size, is_low=True), self._n_low(size)
            xp, loudness = namespace(probe.powers), group_loudness(probe.filters.mixing[:n_low, ...])
            powers = probe.powers[: loudness.shape[0], ...]
            shares, talkers = fit_shares(powers, loudness, count, self.pauses, size)
            parts = [shares.gains @ xp.mean(talkers, axis=-1, keepdims=True), shares.noise]
            speech, noise = to_numpy(xp.sum(loudness * xp.concat(parts, axis=-1), axis=0)).T
            own = speech[:count].sum()
            self._spills[size, count] = speech[count:].sum() / own, noise.sum() / own
        return self._spills[size, count]


def _half(size: int) -> int:
    return window_size(1000, max(size / 2, 16))
