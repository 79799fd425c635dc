"""Figures of one separation."""

import re
import warnings
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from .._core.backends import to_numpy
from .._core.checks import check_positive
from .._core.inputs import as_signals
from .._core.interfaces import Array
from ..separation.result import ICAResult

_MOST_POINTS = 4000
_MOST_CURVES = 100
_MOST_MAPS, _MAPS_IN_A_ROW, _FEWEST_POSITIONS = 64, 8, 4
_ELECTRODE_AFFIXES = re.compile(r"^eeg +|[. ]+$|-(ref|le)$")


def sources(signals: ICAResult | Array, sample_rate: float | None = None, *, label: str = "Source") -> Figure:
    """One trace a row, each scaled to its own peak: a result's sources, or any (channels, samples) array.

    Of complex signals the real part is drawn. NaN leaves a gap.
    """
    given = signals.sources if isinstance(signals, ICAResult) else signals
    rows = to_numpy(as_signals(given, "signals")).real
    if len(shape := rows.shape) != 2 or shape[0] > shape[1]:
        raise ValueError(f"Pass one problem of shape (channels, samples), such as sources[0], not {shape}.")
    period = 1 if sample_rate is None else 1 / check_positive("sample_rate", sample_rate)
    figure = Figure(figsize=(10, min(1 + 0.55 * len(rows), 40)), layout="constrained")
    axes = figure.subplots()
    for number, row in enumerate(rows):
        times, values = _outline(row - np.nanmean(row))
        axes.plot(period * times, number - 0.55 * values / (np.nanmax(abs(values)) or 1), linewidth=0.6)
    axes.set(xlabel="Sample" if sample_rate is None else "Time (s)", ylabel=label, yticks=range(len(rows)))
    axes.set(xlim=(0, period * rows.shape[1]), ylim=(len(rows) - 0.3, -0.7))
    return figure


def _outline(row: Array) -> tuple[Array, Array]:
    """A long trace as the extremes of short stretches, so that no spike is lost."""
    if len(row) <= _MOST_POINTS:
        return np.arange(len(row)), row
    starts = np.linspace(0, len(row), _MOST_POINTS // 2, endpoint=False).astype(int)
    extremes = np.column_stack([np.fmin.reduceat(row, starts), np.fmax.reduceat(row, starts)])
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


def scalp_maps(result: ICAResult, info: Any) -> Figure | None:
    """The first sources' mixing at the first type of sensor with positions in MNE's `info`, if any.

    Where it has no positions, as an EDF file never does, electrodes with standard names get standard ones.
    """
    import mne

    if not _has_position(info).any():
        info = _with_standard_positions(info)
    is_placed, kinds = _has_position(info), np.array(info.get_channel_types())
    choices = (np.flatnonzero(is_placed & (kinds == kind)) for kind in ("eeg", "mag", "grad"))
    if (picks := next((some for some in choices if len(some) >= _FEWEST_POSITIONS), None)) is None:
        warnings.warn("There are no scalp maps: the sensors' positions are not known.", stacklevel=2)
        return None
    patterns, sensors = to_numpy(result.mixing)[picks, :_MOST_MAPS].T, mne.pick_info(info, picks)
    n_rows, n_columns = -(-len(patterns) // _MAPS_IN_A_ROW), min(len(patterns), _MAPS_IN_A_ROW)
    figure = Figure(figsize=(1.5 * n_columns, 1.6 * n_rows), layout="constrained")
    for number, pattern in enumerate(patterns):
        axes = figure.add_subplot(n_rows, n_columns, number + 1, title=f"Source {number}")
        try:
            with mne.use_log_level("error"):
                mne.viz.plot_topomap(pattern, sensors, axes=axes, show=False)
        except ValueError as error:  # Such as sensors that share a position
            warnings.warn(f"There are no scalp maps: {error}", stacklevel=2)
            return None
    return figure


def _has_position(info: Any) -> Array:
    positions = np.array([channel["loc"][:3] for channel in info["chs"]])
    return np.isfinite(positions).all(axis=1) & positions.any(axis=1)


def _with_standard_positions(info: Any) -> Any:
    """Of the 10-05 system. EDF writers spell Fz as "Fz..", "EEG FZ" or "EEG Fz-REF"."""
    import mne

    standard = mne.channels.make_standard_montage("colin27_1005")
    positions = {name.casefold(): place for name, place in standard.get_positions()["ch_pos"].items()}
    names = {name: _ELECTRODE_AFFIXES.sub("", name.casefold()) for name in info["ch_names"]}
    found = {name: positions[bare] for name, bare in names.items() if bare in positions}
    if 2 * len(found) <= len(names):  # BioSemi numbers its electrodes, and some such as C3 match by chance.
        return info
    montage = mne.channels.make_dig_montage(**standard.get_positions() | {"ch_pos": found})
    with mne.use_log_level("error"):
        return info.copy().set_montage(montage, on_missing="ignore")
