"""Where a recorder is missing, its channels are predicted from the others, so that the same filters serve."""

import itertools

import numpy as np

from .._core.backends import move_like, namespace
from .._core.interfaces import Array
from .._core.linalg import diagonal, identity, solve_definite, to_double
from .._core.samples import covariance
from .frames import OVERLAP
from .images import SILENCE
from .survey import Sample

_EDGE = 0.1  # So much of either end of a frame may be missing, since the window hardly shows it.
_RIDGE = 1e-9


class Gaps:
    def __init__(self, spans: Array, n_samples: int, sample: Sample, size: int) -> None:
        """`spans` has each channel's first sample, and the end of its last."""
        self._starts = np.where(spans[:, :1] > 0, spans[:, :1], -np.inf)
        self._stops, self._size = np.where(spans[:, 1:] < n_samples, spans[:, 1:], np.inf), size
        self._covariance = None
        if np.isfinite([self._starts, self._stops]).any():
            xp = namespace(sample.audio)
            self._covariance = covariance(xp, to_double(xp, sample.spectra(size)))

    def filled(self, X: Array, first: int) -> tuple[Array, bool]:
        """The spectra of frames from that number on, and whether none was missing."""
        ends, edge = (first + 1 + np.arange(X.shape[-1])) * (self._size // OVERLAP), _EDGE * self._size
        is_present = (ends - self._size + edge >= self._starts) & (ends - edge <= self._stops)
        xp, start = namespace(X), 0
        for present, run in itertools.groupby(is_present.T.tolist()):
            frames = slice(start, start := start + len(list(run)))
            if not all(present):
                X[..., frames] = xp.astype(self._predictor(present), X.dtype) @ X[..., frames]
        return X, bool(is_present.all())

    def _predictor(self, is_present: list[bool]) -> Array:
        """By least squares, from the channels that are present to all."""
        xp, kept = namespace(self._covariance), move_like(np.array(is_present, float), self._covariance)
        known = self._covariance * kept
        ridge = _RIDGE * diagonal(xp, self._covariance) + (1 - kept[:, None]) + SILENCE
        eye = identity(xp, known)
        return known @ solve_definite(xp, kept[:, None] * known + ridge * eye, eye)
