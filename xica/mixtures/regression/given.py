"""Checks of a start that the user gives."""

from collections.abc import Mapping

import numpy as np

from ..._core.backends import move_like, to_numpy
from ..._core.checks import check_choice
from ..._core.inputs import as_floating
from ..._core.interfaces import Array
from .result import RegressionMixtureResult


def checked_start(init: object, X: Array, Y: Array, n_components: int) -> tuple[str, list[Array]]:
    """The kind of start, and its arrays on the device of X and with its leading axes."""
    if init is None or isinstance(init, str):
        check_choice("init", init, (None, "random", "projection"))
        return init or "random", []
    (*batch, n_samples, p), q = X.shape, Y.shape[-1]
    if isinstance(init, RegressionMixtureResult | Mapping):
        given = init if isinstance(init, Mapping) else vars(init) | {"covariance": init._covariance}
        kind, arrays = "parameters", _parameters(given, (*batch, n_components), q, p)
    else:
        kind, arrays = "shares", [_shares(_finite(init, "init"), (*batch, n_samples), n_components)]
    return kind, [move_like(array, X) for array in arrays]


def _finite(values: object, name: str) -> Array:
    array = to_numpy(as_floating(values, name))
    if np.iscomplexobj(array) or not np.isfinite(array).all():
        raise ValueError(f"{name} must be real and finite.")
    return array.astype(np.float64)


def _broadcast(array: Array, shape: tuple[int, ...], n_own_axes: int, name: str) -> Array:
    leading = zip(array.shape[-n_own_axes - 1 :: -1], shape[-n_own_axes - 1 :: -1], strict=False)
    fits = array.ndim <= len(shape) and all(size in (1, wanted) for size, wanted in leading)
    if not fits or array.shape[-n_own_axes:] != shape[-n_own_axes:]:
        raise ValueError(f"{name} has shape {array.shape}, but this problem needs {shape}.")
    return np.broadcast_to(array, shape).copy()


def _shares(array: Array, shape: tuple[int, ...], n_components: int) -> Array:
    if array.shape[-1:] == shape[-1:]:
        if not np.isin(array, np.arange(n_components)).all():
            raise ValueError(f"The labels in init must be whole numbers from 0 to {n_components - 1}.")
        array = (array[..., None] == np.arange(n_components)).astype(np.float64)
    elif array.ndim < 2:
        raise ValueError(f"init has {array.size} labels, but there are {shape[-1]} samples.")
    array = _broadcast(array, (*shape, n_components), 2, "init")
    if (array < 0).any() or not array.any(axis=-1).all():
        raise ValueError("The responsibilities in init must not be negative, or all zero for a sample.")
    if not (is_used := array.any(axis=-2)).all():
        raise ValueError(f"init gives no sample to component {np.argwhere(~is_used)[0, -1]}.")
    return array / array.sum(axis=-1, keepdims=True)


def _parameters(given: Mapping[str, object], shape: tuple[int, ...], q: int, p: int) -> list[Array]:
    own_shapes = {"weights": (), "intercept": (q,), "coef": (q, p), "covariance": (q, q)}
    if missing := [name for name in own_shapes if name not in given]:
        raise ValueError(f"init lacks {', '.join(missing)}. It needs {', '.join(own_shapes)}.")
    arrays = []
    for name, own in own_shapes.items():
        array = _finite(given[name], f"{name} in init")
        if array.shape == (shape[-1], *(size for size in own if size > 1)):
            array = array.reshape(shape[-1], *own)
        arrays.append(_broadcast(array, (*shape, *own), 1 + len(own), f"{name} in init"))
    weights, intercept, coef, covariance = arrays
    if (weights <= 0).any():
        raise ValueError("The weights in init must be above 0.")
    try:
        np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        raise ValueError("Each covariance in init must be positive definite.") from None
    return [weights / weights.sum(axis=-1, keepdims=True), intercept, coef, covariance]
