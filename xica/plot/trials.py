"""Figures of Monte-Carlo trials, with a panel for each condition."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ._colours import BLUE, COLOURS, GREEN, RED

if TYPE_CHECKING:
    import pandas as pd

MOST_PANELS = 60
_MOST_COLUMNS = 4
_TALLEST_INCHES = 150
_TITLES = {"source": "{}", "n_sources": "K = {}", "n_samples": "T = {:,}", "noise": "noise {:g}"}
_SCORE_TITLES = {"snr": "SNR (dB)", "amari": "Amari index"}
_PAPER_STYLES = ((BLUE, "o-"), (RED, "s-"), (GREEN, "^-"), ("0.65", "--"), ("0.4", "-."), ("0.1", ":"))


def trial_curves(curves: pd.DataFrame) -> Figure:
    """The mean score against the iteration, in its confidence band. `curves` is from `xica.trials.curves`."""
    figure, panels = _panels(curves, "iteration", "curves", height=2.8)
    cycle = zip(itertools.cycle(COLOURS), itertools.cycle(("o-", "s--", "^-.", "D:")))
    styles = dict(zip(curves["method"].unique(), cycle, strict=False))
    lines = {}
    for panel, rows in panels:
        for method, curve in rows.groupby("method", sort=False):
            lines[method] = _draw_curve(panel, curve["iteration"], curve, *styles[method])
        panel.set(xlabel="Iteration", ylabel=f"Mean {_score_title(curves)}")
        if 0 < 100 * curves["iteration"].min() <= curves["iteration"].max():
            panel.set_xscale("log")
        else:
            panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    n_columns = max(1, int(figure.get_figwidth() / (0.7 + 0.09 * max(map(len, lines)))))
    legend = figure.legend(lines.values(), lines, loc="outside upper center", ncols=n_columns, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def trial_summary(summary: pd.DataFrame) -> Figure:
    """The spread of the final score, and its mean. `summary` is from `xica.trials.summarise`."""
    methods = list(summary["method"].unique()) if "method" in summary else []
    figure, panels = _panels(summary, "diverged", "summarise", height=1.1 + 0.3 * len(methods))
    for panel, rows in panels:
        places = [methods.index(method) for method in rows["method"]]
        panel.hlines(places, rows["q05"], rows["q95"], color="0.6", linewidth=1.2, label="5 to 95%")
        panel.hlines(places, rows["q25"], rows["q75"], color="#9ecae1", linewidth=9, label="25 to 75%")
        reach = rows["ci_high"] - rows["mean"]
        panel.errorbar(rows["mean"], places, xerr=reach, fmt=".k", capsize=3, label="Mean and its interval")
        for place, share in zip(places, rows["diverged"], strict=True):
            if share:
                text, edge = f"{100 * share:.3g}% diverged", panel.get_yaxis_transform()
                panel.text(0.01, place - 0.2, text, transform=edge, color=RED, size="small")
        panel.set_yticks(range(len(methods)), methods, parse_math=False)
        panel.tick_params(labelleft=panel.get_subplotspec().is_first_col())  # type: ignore[union-attr]
        panel.set(xlabel=_score_title(summary), ylim=(len(methods) - 0.5, -0.6))
    figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    figure.set_figwidth(figure.get_figwidth() + 0.08 * max(map(len, methods)))
    return figure


def paper_figure(curves: pd.DataFrame, times: pd.DataFrame) -> Figure:
    """SNR against computing time, in confidence bands, with a row for each source and a column for each K.

    `curves` is from `xica.trials.curves`, and `times` holds the rows of `xica.trials.paper.iteration_times`.
    """
    figure = Figure(figsize=(9, 9.5), layout="constrained")
    conditions = curves.merge(times).groupby(["source", "n_sources"], sort=False)
    panels, lines = figure.subplots(3, 2, sharex="col", sharey="row").flat, {}
    for panel, ((source, n_sources), rows) in zip(panels, conditions, strict=True):
        for (method, curve), style in zip(rows.groupby("method", sort=False), _PAPER_STYLES, strict=True):
            microseconds = 1e6 * curve["iteration"] * curve["seconds"]
            lines[str(method)] = _draw_curve(panel, microseconds, curve, *style)
        title = f"{str(source).replace('_', '-').capitalize()}, K = {n_sources}"
        panel.set(title=title, xscale="log", xlabel="Computing time per trial (µs)", ylabel="Mean SNR (dB)")
        panel.grid(alpha=0.3)
        panel.label_outer()
    if (widest := (curves["ci_high"] - curves["mean"]).max()) > 0:
        trials = f"{curves['n_trials'].min():,} trials a condition."
        figure.supxlabel(f"{trials} The confidence bands reach ±{widest:.2f} dB.", size="medium")
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=6, frameon=False)
    return figure


def _score_title(table: pd.DataFrame) -> str:
    name, *others = table["score"].unique() if "score" in table else ["snr"]
    if others:
        raise ValueError(f"A figure shows one score, and these rows have {name} and {others[0]}. Select one.")
    return _SCORE_TITLES.get(name, str(name))


def _draw_curve(panel: Axes, x: Any, rows: pd.DataFrame, colour: str, line: str) -> Any:
    panel.fill_between(x, rows["ci_low"], rows["ci_high"], color=colour, alpha=0.3, linewidth=0)
    return panel.plot(x, rows["mean"], line, color=colour, markersize=3, linewidth=1.1)[0]


def _panels(table: Any, column: str, maker: str, height: float) -> tuple[Figure, list[tuple[Axes, Any]]]:
    if column not in table or table.empty:
        raise ValueError(f"Pass what xica.trials.{maker} returns, or some of its rows.")
    conditions = table.groupby(list(_TITLES), sort=False)
    if (count := conditions.ngroups) > MOST_PANELS:
        raise ValueError(f"A figure holds {MOST_PANELS} conditions, not {count}. Select some rows.")
    varying = [name for name in _TITLES if table[name].nunique() > 1]
    n_columns = min(table[varying[-1]].nunique(), _MOST_COLUMNS) if varying else 1
    n_rows = -(-count // n_columns)
    size = (max(4 * n_columns, 6), min(0.5 + height * n_rows, _TALLEST_INCHES))
    figure, panels = Figure(figsize=size, layout="constrained"), []
    for number, (values, rows) in enumerate(conditions, 1):
        panel = figure.add_subplot(n_rows, n_columns, number)
        labels = dict(zip(_TITLES, values, strict=True))
        title = ", ".join(_TITLES[name].format(labels[name]) for name in varying or _TITLES)
        panel.set_title(title, size="medium", parse_math=False)
        panel.grid(alpha=0.3)
        panels.append((panel, rows))
    return figure, panels
