"""The three sources of the AuxICA paper (eqs. 19-21), and random instantaneous mixtures of them."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.backends import require_cupy, resolve_backend, where_input_lives
from .._core.checks import check_choice, check_count
from .._core.interfaces import Array, DType, Namespace

_ACTIVE_SHARE = 0.25
_LARGEST_AMPLITUDE = 1000

# Each maps a uniform number in [0, 1) to an amplitude.
AMPLITUDES: dict[str, Callable[[Namespace, Array], Array]] = {
    "stationary": lambda xp, u: -xp.log1p(-u),
    "sparse": lambda xp, u: -xp.log(xp.minimum((1 - u) / _ACTIVE_SHARE, 1)),
    "heavy_tailed": lambda xp, u: xp.tan(u * math.atan(_LARGEST_AMPLITUDE)),
}
SOURCES = tuple(AMPLITUDES)


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Mixture:
    """``signals = mixing @ sources``, with the truth kept for scoring."""

    signals: Array
    sources: Array
    mixing: Array

    @where_input_lives
    def images(self, reference: int = 0) -> Array:
        """Each source as channel `reference` hears it: the truth for `ICAResult.project_back`."""
        return self.mixing[..., reference, :, None] * self.sources

    def __repr__(self) -> str:
        signals = f"{self.signals.shape} {self.signals.dtype}"
        return f"Mixture(signals={signals}, n_sources={self.sources.shape[-2]})"


def sources(
    kind: str,
    shape: tuple[int, ...],
    *,
    dtype: DType = "complex128",
    seed: Any = None,
    backend: str | None = None,
) -> Array:
    """Independent samples with a uniform phase, or a random sign if `dtype` is real.

    Parameters
    ----------
    kind
        The amplitude r: "stationary" has density exp(-r); "sparse" is zero with probability 3/4 and otherwise
        the same; "heavy_tailed" has density proportional to 1 / (1 + r^2) up to 1000.
    shape
        Usually (..., sources, samples).
    seed
        A number, or a generator of the backend's library. Backends draw different numbers.
    backend
        Where the array is made: "numpy" (or None), "cupy" or "auto".
    """
    check_choice("kind of source", kind, SOURCES)
    xp, generator, dtype = _prepare(backend, seed, dtype)
    level, phase = generator.random((2, *shape), dtype=np.finfo(dtype).dtype)
    return (with_sign if dtype.kind == "f" else with_phase)(xp, AMPLITUDES[kind](xp, level), phase)


def with_sign(xp: Namespace, amplitude: Array, phase: Array) -> Array:
    """Real samples. `phase` is uniform in [0, 1), in turns."""
    return xp.where(phase < 0.5, amplitude, -amplitude)


def with_phase(xp: Namespace, amplitude: Array, phase: Array) -> Array:
    """Circular complex samples. `phase` is uniform in [0, 1), in turns."""
    angle = phase * (2 * math.pi)
    return from_parts(xp, amplitude * xp.cos(angle), amplitude * xp.sin(angle))


def from_parts(xp: Namespace, real: Array, imag: Array) -> Array:
    """``real + 1j * imag`` without complex arithmetic."""
    values = xp.empty(real.shape, dtype=np.promote_types(real.dtype, np.complex64))
    values.real, values.imag = real, imag
    return values


def random_mixing(
    shape: tuple[int, ...], *, dtype: DType = "complex128", seed: Any = None, backend: str | None = None
) -> Array:
    """(..., channels, sources) matrices with normal entries of variance 1. Options as in `sources`."""
    _, generator, dtype = _prepare(backend, seed, dtype)
    real, imag = generator.standard_normal((2, *shape), dtype=np.finfo(dtype).dtype)
    return real if dtype.kind == "f" else (real + 1j * imag) * math.sqrt(0.5)


def mixture(
    kind: str,
    n_sources: int,
    n_samples: int = 1000,
    *,
    n_trials: int | None = None,
    n_channels: int | None = None,
    dtype: DType = "complex128",
    seed: Any = None,
    backend: str | None = None,
) -> Mixture:
    """One trial of the paper's experiment, or `n_trials` of them on a leading axis.

    There are as many channels as sources unless `n_channels` is given. The other options are as in `sources`.
    """
    batch = () if n_trials is None else (check_count("n_trials", n_trials, 1),)
    n_sources, n_samples = check_count("n_sources", n_sources, 1), check_count("n_samples", n_samples, 1)
    n_channels = n_sources if n_channels is None else check_count("n_channels", n_channels, 1)
    _, generator, dtype = _prepare(backend, seed, dtype)
    truth = sources(kind, (*batch, n_sources, n_samples), dtype=dtype, seed=generator, backend=backend)
    mixing = random_mixing((*batch, n_channels, n_sources), dtype=dtype, seed=generator, backend=backend)
    return Mixture(mixing @ truth, truth, mixing)


def _prepare(backend: str | None, seed: Any, dtype: DType) -> tuple[Namespace, Any, np.dtype[Any]]:
    check_choice("dtype", np.dtype(dtype).name, ("float32", "float64", "complex64", "complex128"))
    xp = require_cupy() if resolve_backend(backend) == "cupy" else np
    return xp, xp.random.default_rng(seed), np.dtype(dtype)
