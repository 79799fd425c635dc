"""Figure 1 of the AuxICA paper."""

from __future__ import annotations

from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from ._colours import BLUE, GREEN, RED
from .trials import draw_curve

if TYPE_CHECKING:
    import pandas as pd

_STYLES = ((BLUE, "o-"), (RED, "s-"), (GREEN, "^-"), ("0.65", "--"), ("0.4", "-."), ("0.1", ":"))


def paper_figure(curves: pd.DataFrame, times: pd.DataFrame) -> Figure:
    """SNR against computing time, in confidence bands, with a row for each source and a column for each K.

    `curves` is from `xica.trials.curves`, and `times` holds the rows of `xica.trials.paper.iteration_times`.
    """
    figure = Figure(figsize=(9, 9.5), layout="constrained")
    conditions = curves.merge(times).groupby(["source", "n_sources"], sort=False)
    panels, lines = figure.subplots(3, 2, sharex="col", sharey="row").flat, {}
    for panel, ((source, n_sources), rows) in zip(panels, conditions, strict=True):
        for (method, own), style in zip(rows.groupby("method", sort=False), _STYLES, strict=True):
            lines[str(method)] = draw_curve(panel, 1e6 * own["iteration"] * own["seconds"], own, *style)
        title = f"{str(source).replace('_', '-').capitalize()}, K = {n_sources}"
        panel.set(title=title, xscale="log", xlabel="Computing time per trial (µs)", ylabel="Mean SNR (dB)")
        panel.grid(alpha=0.3)
        panel.label_outer()
    if (widest := (curves["ci_high"] - curves["mean"]).max()) > 0:
        note = (
            f"{curves['n_trials'].min():,} trials a condition. The confidence bands reach ±{widest:.2f} dB."
        )
        figure.supxlabel(note, size="medium")
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=6, frameon=False)
    return figure
