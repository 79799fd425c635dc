"""Figures of an RBBM's path, and those of Akaho's slides."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._core.backends import to_numpy
from .._core.checks import check_count
from ..mixtures import RBBMResult
from ..mixtures.slides import BiasCurve, Diagram
from ._colours import BLUE, RED


def bifurcation(path: RBBMResult, feature: int = 0) -> Figure:
    """One coordinate of the centres against beta. A dot's area shows how many centres coincide in it."""
    if path.beta.ndim != 1:
        raise ValueError(f"This draws the path of one problem, but beta has shape {tuple(path.beta.shape)}.")
    figure = Figure(figsize=(7, 4), layout="constrained")
    panel = figure.subplots()
    _draw_centers(panel, path, check_count("feature", feature, 0, path.centers.shape[-1] - 1))
    panel.set_xscale("log")
    return figure


def _draw_centers(panel: Axes, path: RBBMResult, feature: int = 0) -> None:
    places, shares = map(to_numpy, path.clusters())
    beta, is_used = np.broadcast_to(to_numpy(path.beta)[:, None], shares.shape), shares > 0
    areas = 2 + 22 * shares[is_used]
    panel.scatter(beta[is_used], places[is_used, feature], areas, BLUE, lw=0, label="Centres")
    panel.axvline(float(path.critical_beta[0]), color="0.5", linestyle=":", label=r"$\beta_c$")
    panel.set(xlabel=r"$\beta$", ylabel="Centres")


def bifurcation_figure(diagrams: Sequence[Diagram]) -> Figure:
    """The slides' example above, and the two kinds of first split below."""
    figure = Figure(figsize=(9, 7), layout="constrained")
    panels = figure.subplot_mosaic("aa;bc").values()
    for panel, (title, fits, law) in zip(panels, diagrams, strict=True):
        _draw_centers(panel, fits)
        panel.set(title=title, xscale="log" if law is None else "linear")
        if law is not None:
            panel.plot(fits.beta, fits.centers.std(axis=(1, 2)), color="0.1", lw=1, label="Their deviation")
            panel.plot(fits.beta, law, "--", color=RED, label="The slides' law for it")
    figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    return figure


def nic_figure(curves: Sequence[BiasCurve]) -> Figure:
    """h_NIC and the measured bias against beta, with a panel for each population."""
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    for panel, (population, fits, measured) in zip(figure.subplots(1, len(curves)), curves, strict=True):
        critical, size = population.critical_beta, measured.n_samples
        panel.plot(fits.beta / critical, fits.effective_parameters, color=BLUE, label=r"$h_\mathrm{NIC}$")
        bias, margin = size * measured.bias, 2 * size * measured.standard_error
        label = f"P times the measured bias, ± 2 standard errors (P = {size:,})"
        panel.errorbar(measured.beta / critical, bias, margin, fmt="o", color=RED, ms=3.5, label=label)
        top = 1.3 * np.max(bias + margin)
        panel.set(title=population.name, xlabel=r"$\beta / \beta_c$", ylim=(0, top if top > 0 else None))
        panel.grid(alpha=0.3)
    figure.axes[0].set_ylabel("Effective parameters")
    figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    return figure
