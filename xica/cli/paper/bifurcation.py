"""Draw Akaho's bifurcation diagrams: how the centres of an RBBM split as beta grows."""

import argparse

import numpy as np

from ..._core.checks import check_count
from ...mixtures import RBBMPath
from ...mixtures.slides import Diagram, bifurcations
from .._options import add_figure_arguments, figure_file

_MOST_CENTERS = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_figure_arguments(parser, "bifurcation", seeded="the samples")
    parser.add_argument("--centers", type=int, default=100, help="h, the number of centres (default: 100)")


def run(options: argparse.Namespace) -> None:
    from ...plot.mixtures import bifurcation_figure

    n_centers = check_count("--centers", options.centers, 2, _MOST_CENTERS)
    with figure_file(options, "bifurcation") as save_figure:
        diagrams = list(bifurcations(n_centers, check_count("--seed", options.seed, 0)))
        print(*map(_summary, diagrams), sep="\n")
        save_figure(bifurcation_figure(diagrams))


def _summary(diagram: Diagram) -> str:
    title, fits, law = diagram
    lines = [title, f"  beta_c = {fits.critical_beta[0]:.4f}"]
    if isinstance(fits, RBBMPath):
        lines.append(f"  splits at {', '.join(f'{beta:.4g}' for beta in fits.splits if beta < np.inf)}")
    if law is not None:
        step = np.searchsorted(fits.beta, 1.01 * fits.critical_beta[0])
        lines.append(
            f"  at beta = {fits.beta[step]:.4f}: {fits.n_clusters[step]} clusters, with standard deviation "
            f"{fits.centers[step].std():.4f}; the law gives {law[step]:.4f}"
        )
    return "\n".join(lines)
