"""Figures of one separation."""

import numpy as np
from matplotlib.figure import Figure

from .._core.backends import to_numpy
from .._core.checks import check_positive
from .._core.inputs import as_signals
from .._core.interfaces import Array
from ..separation.result import ICAResult

_MOST_POINTS = 4000
_MOST_CURVES = 100


def sources(signals: ICAResult | Array, sample_rate: float | None = None, *, label: str = "Source") -> Figure:
    """One trace a row, each scaled to its own peak: a result's sources, or any (channels, samples) array.

    Of complex signals the real part is drawn.
    """
    given = signals.sources if isinstance(signals, ICAResult) else signals
    rows = to_numpy(as_signals(given, "signals")).real
    if len(shape := rows.shape) != 2 or shape[0] > shape[1]:
        raise ValueError(f"Pass one problem of shape (channels, samples), such as sources[0], not {shape}.")
    period = 1 if sample_rate is None else 1 / check_positive("sample_rate", sample_rate)
    figure = Figure(figsize=(10, min(1 + 0.55 * len(rows), 40)), layout="constrained")
    axes = figure.subplots()
    for number, row in enumerate(rows):
        times, values = _outline(row - row.mean())
        axes.plot(period * times, number - 0.55 * values / (abs(values).max() or 1), linewidth=0.6)
    axes.set(xlabel="Sample" if sample_rate is None else "Time (s)", ylabel=label, yticks=range(len(rows)))
    axes.set(xlim=(0, period * rows.shape[1]), ylim=(len(rows) - 0.3, -0.7))
    return figure


def _outline(row: Array) -> tuple[Array, Array]:
    """A long trace as the extremes of short stretches, so that no spike is lost."""
    if len(row) <= _MOST_POINTS:
        return np.arange(len(row)), row
    starts = np.linspace(0, len(row), _MOST_POINTS // 2, endpoint=False).astype(int)
    extremes = np.column_stack([np.minimum.reduceat(row, starts), np.maximum.reduceat(row, starts)])
    return np.repeat(starts, 2), extremes.ravel()


def convergence(result: ICAResult) -> Figure:
    """The objective's distance from its last value at each iteration, for up to 100 problems."""
    history = to_numpy(result.history)
    if history.shape[-1] == 0:
        raise ValueError("This result has no history. Separate with history=True.")
    curves = history.reshape(-1, history.shape[-1])[:_MOST_CURVES]
    distance = abs(curves - curves[:, -1:])
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot(np.where(distance > 0, distance, np.nan).T, linewidth=1)
    axes.set(xlabel="Iteration", ylabel="|J - final J|", yscale="log" if distance.any() else "linear")
    axes.grid(alpha=0.3)
    return figure
