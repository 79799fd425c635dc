"""From what a user passes to floating-point arrays that the algorithms can trust."""

import contextlib
import numbers
from collections.abc import Iterator
from typing import Any

import array_api_compat
import numpy as np

from .backends import move_like, namespace, stage, to_numpy, working_on
from .interfaces import Array
from .linalg import is_complex
from .whitening import NotFiniteError

MAX_CHANNELS = 1024
"""That are all whitened, or separated."""
MAX_COUNTED_CHANNELS, MAX_REDUCED_CHANNELS = 4096, 100_000
"""From which a number of components is chosen, or a given number is taken."""
FEWEST_WIDE_SAMPLES = 100
"""With fewer samples than this and than channels, an array is taken for transposed."""


def as_floating(values: object, name: str) -> Array:
    """An array in single or double precision, real or complex. It is a copy only where it has to be."""
    if hasattr(values, "mask") and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries. Remove those samples or fill them in.")
    is_foreign = array_api_compat.is_array_api_obj(values) and not array_api_compat.is_numpy_array(values)
    try:
        array: Array = values if is_foreign else np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: give every channel the same length.") from error
    xp = namespace(array)
    if not is_foreign and array.dtype.kind == "O" and hasattr(values, "dtypes") and array.ndim == 2:
        array = _frame_as_numbers(values, name)
    if not is_foreign and array.dtype.kind not in "biufc":
        raise TypeError(f"{name} must be an array of numbers, not {type(values).__name__} of {array.dtype}.")
    if xp.isdtype(array.dtype, "complex floating"):
        dtype = xp.complex64 if xp.finfo(array.dtype).bits <= 32 else xp.complex128
    elif xp.isdtype(array.dtype, "real floating") and xp.finfo(array.dtype).bits <= 32:
        dtype = xp.float32
    else:
        dtype = xp.result_type(float) if array_api_compat.is_jax_array(array) else xp.float64
    if array.dtype == dtype:
        return array
    with working_on(array):
        return xp.astype(array, dtype)


def _frame_as_numbers(frame: Any, name: str) -> Array:
    """A DataFrame whose columns NumPy finds no common type for, such as flags beside numbers."""
    for column, dtype in zip(frame.columns, frame.dtypes, strict=True):
        if (getattr(dtype, "kind", None) or np.asarray(frame[column]).dtype.kind) not in "biuf":
            raise TypeError(
                f"Column {column!r} of {name} holds {dtype}, not numbers. Leave it out or encode it."
            )
    return frame.to_numpy(float, na_value=np.nan)


def as_signals(values: object, name: str = "X") -> Array:
    """A floating-point array of shape (..., channels, samples) with something in it."""
    return _with_axes(as_floating(values, name), name, ("channels", "samples"), "Stack the channels as rows.")


def as_spectra(values: object, name: str = "X") -> Array:
    axes = ("bins", "channels", "frames")
    return _with_axes(as_floating(values, name), name, axes, "xica.stft gives such spectra.")


def _with_axes(array: Array, name: str, axes: tuple[str, ...], advice: str) -> Array:
    if array.ndim < len(axes) or 0 in array.shape:
        raise ValueError(
            f"{name} must have shape (..., {', '.join(axes)}) and not be empty, "
            f"but its shape is {tuple(array.shape)}. {advice}"
        )
    return array


def has_enough_samples(n_channels: int, n_samples: int, n_components: object) -> bool:
    if isinstance(n_components, numbers.Integral) and n_samples >= FEWEST_WIDE_SAMPLES:
        return n_samples > min(n_channels, int(n_components))
    return n_samples > n_channels


def check_separable(shape: tuple[int, ...], n_components: object = None) -> None:
    *_, n_channels, n_samples = shape
    is_given = isinstance(n_components, numbers.Integral)
    if not has_enough_samples(n_channels, n_samples, n_components):
        raise ValueError(
            f"X has {n_channels} channels and only {n_samples} samples, and separation needs more samples "
            "than channels. The shape must be (..., channels, samples): if X is transposed, pass X.mT."
        )
    limit = (
        MAX_REDUCED_CHANNELS if is_given else MAX_CHANNELS if n_components is None else MAX_COUNTED_CHANNELS
    )
    if n_channels > limit:
        advice = (
            ""
            if is_given
            else f", or give ICA a whole n_components, with which it takes {MAX_REDUCED_CHANNELS}"
        )
        raise ValueError(f"X has {n_channels} channels and the limit is {limit}. Select fewer{advice}.")


def as_weights(values: object, shape: tuple[int, ...]) -> Array:
    """The weights of the samples of signals of this shape, as (..., 1, samples), with a largest one of 1."""
    weight, wanted = stage(as_floating(values, "sample_weight"), None), (*shape[:-2], shape[-1])
    xp = namespace(weight)
    if weight.shape not in (wanted, wanted[-1:]):
        raise ValueError(
            f"sample_weight has shape {tuple(weight.shape)}, but X needs {wanted}: one for each sample."
        )
    with working_on(weight):
        if is_complex(xp, weight) or not xp.all((weight >= 0) & (weight < xp.inf)):
            raise ValueError("sample_weight must hold finite real numbers that are not negative.")
        if not xp.all(xp.any(weight > 0, axis=-1)):
            raise ValueError("sample_weight is 0 for all samples of a problem, which leaves nothing to fit.")
        return xp.broadcast_to(weight / xp.max(weight, axis=-1, keepdims=True), wanted)[..., None, :]


def check_finite(signals: Array, name: str = "X", first_sample: int = 0) -> None:
    """Name the first NaN or infinity, if there is one."""
    xp = namespace(signals)
    with working_on(signals):
        if xp.all(finite := xp.isfinite(signals)):
            return
        index = tuple(int(i) for i in np.unravel_index(np.argmin(to_numpy(finite)), signals.shape))
        *problem, channel, sample = index
        raise ValueError(
            f"{name} holds {'NaN' if xp.isnan(signals[index]) else 'an infinity'} at "
            f"{f'problem {format_index(problem)}, ' if problem else ''}channel {channel}, "
            f"sample {first_sample + sample}. Remove that sample or fill it in."
        ) from None


@contextlib.contextmanager
def explaining_overflow(signals: Array, weight: Array | None = None) -> Iterator[None]:
    """Say why second moments were not finite."""
    try:
        yield
    except NotFiniteError:
        with working_on(signals):
            check_finite(
                signals
                if weight is None
                else namespace(signals).where(move_like(weight, signals) > 0, signals, 0)
            )
        raise ValueError("X holds values above 1e150, whose squares overflow. Scale it down.") from None


def format_index(index: list[int]) -> str:
    return str(index[0] if len(index) == 1 else tuple(index))
