"""Tables of shape (..., samples, features): their checks, and the dtype of their results."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from .backends import move_like, namespace, to_numpy, working_on
from .checks import check_positive
from .inputs import as_floating, format_index
from .interfaces import Array, DType, Fields
from .linalg import is_complex

if TYPE_CHECKING:
    import pandas as pd

_LARGEST = 1e150  # Squares must not overflow.


def as_table(values: Any, name: str) -> Array:
    """A real, finite array of shape (..., samples, features). A vector is one column."""
    # Polars would turn dates into numbers, and its dtypes do not say which column is text.
    table = as_floating(values.to_pandas() if hasattr(values, "to_pandas") else values, name)
    xp = namespace(table)
    if is_complex(xp, table):
        raise TypeError(f"{name} is complex. Pass its real and imaginary parts as separate columns.")
    if table.ndim == 0 or 0 in table.shape:
        raise ValueError(
            f"{name} must have shape (..., samples, features) and not be empty, "
            f"but its shape is {tuple(table.shape)}."
        )
    table = table[:, None] if table.ndim == 1 else table
    with working_on(table):
        if not float(to_numpy(xp.maximum(xp.max(table), -xp.min(table)))) < _LARGEST:
            _refuse_entry(to_numpy(table), name)
    return table


def _refuse_entry(table: Array, name: str) -> None:
    index = np.unravel_index(np.argmin(abs(table) < np.float64(_LARGEST)), table.shape)
    *problem, row, column = map(int, index)
    place = f"{f'problem {format_index(problem)}, ' if problem else ''}row {row}, column {column}"
    if np.isfinite(table[index]):
        raise ValueError(f"{name} holds {table[index]:g} at {place}, whose square overflows. Scale it down.")
    kind = "NaN" if np.isnan(table[index]) else "an infinity"
    raise ValueError(f"{name} holds {kind} at {place}. Remove that row or fill it in.")


def as_pair(X: object, Y: object) -> tuple[Array, Array]:
    """Two tables with a row for each sample, in the library of X and with the same leading axes."""
    x, y = as_table(X, "X"), as_table(Y, "Y")
    if x.shape[-2] != y.shape[-2]:
        raise ValueError(
            f"X has {x.shape[-2]} rows and Y has {y.shape[-2]}, but each sample needs a row in both. "
            f"Their shapes are {tuple(x.shape)} and {tuple(y.shape)}, and must be (..., samples, features)."
        )
    xp, batch = namespace(x), common_batch(X=x.shape[:-2], Y=y.shape[:-2])
    x, y = (xp.broadcast_to(table, (*batch, *table.shape[-2:])) for table in (x, move_like(y, x)))
    return x, y


def common_batch(**shapes: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        listed = ", ".join(f"{tuple(shape)} in {name}" for name, shape in shapes.items())
        raise ValueError(f"Leading axes count problems, and these do not match: {listed}.") from None


def column_names(values: object) -> tuple[str, ...]:
    """Those of a DataFrame whose columns are all named. Other tables have none."""
    names = tuple(getattr(values, "columns", ()))
    return names if all(isinstance(name, str) for name in names) else ()


def column_labels(values: object) -> tuple[str, ...]:
    """For reports: the names of a DataFrame's columns, or that of a Series."""
    name = getattr(values, "name", None)
    return column_names(values) or ((name,) if isinstance(name, str) and name else ())


def by_name(values: Any, name: str, columns: tuple[str, ...]) -> Any:
    """These columns in this order, if the table has names."""
    if columns and (given := column_names(values)) and given != columns:
        if missing := [column for column in columns if column not in given]:
            raise ValueError(
                f"{name} lacks the column {missing[0]!r}, which the fit had. "
                f"To go by position instead, pass {name}.to_numpy()."
            )
        return values[list(columns)]
    return values


def as_new_rows(
    values: Any, name: str, batch: tuple[int, ...], n_columns: int, columns: tuple[str, ...]
) -> Array:
    """A table that a result with these leading axes can be applied to. Named columns go by their names."""
    table = as_table(by_name(values, name, columns), name)
    if table.shape[-1] != n_columns:
        raise ValueError(
            f"{name} has {table.shape[-1]} columns, but the fit had {n_columns}. "
            f"Its shape must be (..., samples, {n_columns}), for a single sample too."
        )
    common_batch(**{name: table.shape[:-2], "the result": batch})
    return table


def in_dtype(fields: Mapping[str, Array], dtype: DType, but: str = "") -> Fields:
    """The floating-point fields in the input's precision, but for one, and for any that it cannot hold."""
    first = next(iter(fields.values()))
    xp = namespace(first)
    limits = xp.finfo(dtype)

    def narrowed(array: Array) -> Array:
        if array.dtype == dtype or not xp.isdtype(array.dtype, "real floating") or 0 in array.shape:
            return array
        largest = float(xp.max(xp.where(xp.isfinite(array), xp.abs(array), 0.0)))
        fits = largest == 0 or float(limits.smallest_normal) < largest < float(limits.max)
        return xp.astype(array, dtype) if fits else array

    with working_on(first):
        return {name: array if name == but else narrowed(array) for name, array in fields.items()}


def upper_level(confidence: float) -> float:
    """The quantile at which a two-sided interval ends."""
    if check_positive("confidence", confidence) >= 1:
        raise ValueError(f"confidence must be below 1, such as 0.95, not {confidence!r}.")
    return (1 + confidence) / 2


def as_frame(columns: Mapping[str, Array], **axes: Iterable[object]) -> pd.DataFrame:
    """NumPy arrays of one shape as columns. `axes` label their last axes, and those before count problems."""
    import pandas as pd

    batch = next(iter(columns.values())).shape[: -len(axes)]
    names = ["problem"] if len(batch) == 1 else [f"problem_{axis}" for axis in range(len(batch))]
    index = pd.MultiIndex.from_product([*map(range, batch), *axes.values()], names=[*names, *axes])
    flat = {name: array.ravel() for name, array in columns.items()}
    return pd.DataFrame(flat, index if index.nlevels > 1 else index.get_level_values(0))


class Deferred(NamedTuple):
    """Runs a function on the tables of a fit, as `solve_in_chunks` does, when inference is asked for.

    The tables are not copied. A pickle leaves them out, so that a saved model does not give them away.
    """

    run: Callable[..., Fields] | None = None

    def __call__(self, solve: Callable[..., Fields], **options: int) -> Fields:
        if self.run is None:
            raise ValueError(
                "This needs the tables of the fit, and a pickled result does not hold them. "
                "Ask for it before pickling, or fit again."
            )
        return self.run(solve, **options)

    def __reduce__(self) -> tuple[type[Deferred], tuple[()]]:
        return Deferred, ()

    def __deepcopy__(self, _memo: object) -> Self:
        return self


def check_unchanged(now: Array, at_fit: Array, tolerance: float) -> None:
    """A statistic of deferred tables must be what it was."""
    if not np.allclose(to_numpy(now), to_numpy(at_fit), rtol=0, atol=tolerance):
        raise ValueError("X or Y has been changed in place since the fit. Fit again, or fit to copies.")
