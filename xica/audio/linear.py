"""Separating blocks with at most as many talkers as microphones: demixing filters, then the post-filter."""

from .._core.backends import namespace, to_numpy
from .._core.interfaces import Array
from .._core.linalg import power, with_bits
from .._core.stacks import pad
from .probing import Probe
from .sharing import fit_shares, group_loudness, group_powers
from .tracking import Tracker


class LinearSplitter:
    def __init__(
        self, probe: Probe, count: int, n_wanted: int, pauses: Array, may_move: bool, is_dry: bool
    ) -> None:
        """Of `count` talkers, the first `n_wanted` are given. Dry ones get no share of the spare outputs."""
        self.count, self._n_wanted, self._pauses, self._is_dry = count, n_wanted, pauses, is_dry
        self._kernels, self._filters = probe.estimator.kernels, probe.filters
        mixing = probe.filters.mixing
        self._size, xp = 2 * mixing.shape[0], namespace(mixing)
        self._shares, _ = fit_shares(probe.powers, group_loudness(mixing), count, pauses, self._size)
        self._tracker = Tracker(probe.estimator, probe.filters, n_wanted) if may_move and count > 1 else None
        self.levels = to_numpy(xp.sum(power(xp, mixing[..., :n_wanted]), axis=0))
        """Of each talker at each microphone: (microphones, talkers)."""

    def images(self, X: Array, microphones: list[int], is_complete: bool) -> list[Array]:
        """For each of these microphones, the spectra of all talkers in the next block."""
        xp, shares = namespace(X), self._shares
        filters = self._tracker.filters_for(X, is_complete) if self._tracker else self._filters
        Y = self._kernels.transform(with_bits(xp, filters.demixing, 32), X)
        mixing = with_bits(xp, filters.mixing, 32)
        if Y.shape[1] == 1:  # One channel cannot tell a talker from noise.
            return [mixing[:, number, :, None] * Y for number in microphones]
        powers = group_powers(power(xp, Y))
        if filters is not self._filters:
            shares, _ = fit_shares(powers, group_loudness(mixing), self.count, self._pauses, self._size)
        talkers = shares.variances(powers)
        if self._is_dry:
            mixing = pad(mixing[..., : self.count], mixing.shape[-1], -1)
        images = (shares.images(Y, talkers, mixing[:, number, :]) for number in microphones)
        return [image[:, : self._n_wanted, :] for image in images]
