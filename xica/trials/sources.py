"""The distributions that trials draw their sources from."""

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._core.backends import move_like, namespace, on_host
from .._core.checks import check_choice
from .._core.interfaces import Array, Namespace
from .._core.samples import for_each
from .._core.sizes import DRAWN_TILE_ENTRIES
from .._core.stacks import spans
from ..datasets.synthetic import AMPLITUDES, from_parts, with_phase, with_sign
from .streams import uniform_pairs
from .user import is_user_entry, named_function

type FromUniform = Callable[[Namespace, Array, Array], Array]


def _from_paper(kind: str, with_angle: FromUniform) -> FromUniform:
    return lambda xp, u, v: with_angle(xp, AMPLITUDES[kind](xp, u), v)


def _levels(xp: Namespace, u: Array, count: int) -> Array:
    """Equally likely and equally spaced values of unit power."""
    return (xp.floor(u * count) - (count - 1) / 2) * math.sqrt(12 / (count**2 - 1))


def _qam(side: int) -> FromUniform:
    return lambda xp, u, v: from_parts(xp, _levels(xp, u, side), _levels(xp, v, side)) * math.sqrt(0.5)


# Each maps two uniform numbers to a sample.
_COMPLEX: dict[str, FromUniform] = {
    **{kind: _from_paper(kind, with_phase) for kind in AMPLITUDES},
    "qpsk": _qam(2),
    "qam16": _qam(4),
    "gaussian": lambda xp, u, v: with_phase(xp, xp.sqrt(-xp.log(u)), v),
}
_REAL: dict[str, FromUniform] = {
    "laplace": _from_paper("stationary", with_sign),
    "real_sparse": _from_paper("sparse", with_sign),
    "real_heavy_tailed": _from_paper("heavy_tailed", with_sign),
    "uniform": lambda xp, u, _: (u - 0.5) * math.sqrt(12),
    "binary": lambda xp, u, _: _levels(xp, u, 2),
    "real_gaussian": lambda xp, u, v: xp.sqrt(-2 * xp.log(u)) * xp.cos(v * (2 * math.pi)),
}
DISTRIBUTIONS = _COMPLEX | _REAL


class Source(NamedTuple):
    """One of `DISTRIBUTIONS`, unless it has a user's `function` or `from_uniform`."""

    name: str
    function: Callable[[np.random.Generator, tuple[int, int]], Any] | None = None
    from_uniform: FromUniform | None = None

    @property
    def is_built_in(self) -> bool:
        return self.function is None and self.from_uniform is None

    def is_complex(self, shape: tuple[int, int]) -> bool:
        if self.is_built_in:
            return self.name in _COMPLEX
        probe = self._trial(0, 0, shape) if self.function else self._rows(np, 0, range(1), 2, "f8")
        return np.iscomplexobj(probe)

    def fill(self, out: Array, key: int, first_trial: int) -> None:
        """Draw consecutive trials into (trials, sources, samples)."""
        xp, (n_trials, n_rows, length) = namespace(out), out.shape
        if self.function:
            drawn = out if on_host(out) else np.empty(out.shape, out.dtype)
            for i in range(n_trials):
                np.copyto(drawn[i], self._trial(key, first_trial + i, (n_rows, length)))
            if drawn is not out:
                out[...] = move_like(drawn, out)
            return
        fitting_rows = DRAWN_TILE_ENTRIES[not on_host(out)] // length
        tiles = list(itertools.product(spans(n_trials, fitting_rows // n_rows), spans(n_rows, fitting_rows)))

        def fill_tile(number: int) -> None:
            trials, rows = tiles[number]
            tile, first = out[trials, rows], (first_trial + trials.start) * n_rows + rows.start
            values = self._rows(xp, key, range(first, first + tile.size // length), length, out.dtype)
            xp.copyto(tile, values.reshape(tile.shape))

        for_each(out, fill_tile, len(tiles))

    def _trial(self, key: int, trial: int, shape: tuple[int, int]) -> Array:
        assert self.function
        return self._checked(np.asarray(self.function(np.random.default_rng([key, trial]), shape)), shape)

    def _rows(self, xp: Namespace, key: int, rows: range, length: int, dtype: Any) -> Array:
        u, v = uniform_pairs(xp, key, rows, length, dtype)
        return self._checked(xp.asarray((self.from_uniform or DISTRIBUTIONS[self.name])(xp, u, v)), u.shape)

    def _checked(self, values: Array, shape: tuple[int, int]) -> Array:
        if values.shape != shape or values.dtype.kind not in "biufc":
            raise ValueError(
                f"Source {self.name!r} must give numbers of shape {shape}, "
                f"but gave {values.dtype} of shape {values.shape}."
            )
        return values


def checked_source(entry: Any) -> Source:
    if not is_user_entry(entry):
        check_choice("source", entry, DISTRIBUTIONS)
        return Source(str(entry))
    name, form, function = named_function("source", entry, "function", "from_uniform")
    if name in DISTRIBUTIONS:
        raise ValueError(f"{name!r} is a built-in source. Give yours another name.")
    return Source(name, **{form: function})
