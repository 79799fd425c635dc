"""Measure the bias of an RBBM's likelihood, and draw it beside NIC's estimate as Akaho's slides do."""

import argparse

import numpy as np

from ..._core.checks import check_count
from ...mixtures.slides import BIAS_POPULATIONS, BiasCurve, bias_curves
from .._options import add_figure_arguments, figure_file

_MOST_CENTERS, _MOST_SAMPLES, _MOST_TRIALS = 100, 10**7, 10**6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_figure_arguments(parser, "nic", seeded="the trials")
    parser.add_argument("--centers", type=int, default=2, help="h, the number of centres (default: 2)")
    parser.add_argument("--samples", type=int, default=1000, help="P, the samples in a trial (default: 1000)")
    parser.add_argument("--trials", type=int, default=10_000, help="sets of samples (default: 10000)")


def run(options: argparse.Namespace) -> None:
    from tqdm import tqdm

    from ...plot.mixtures import nic_figure

    experiment = bias_curves(
        check_count("--centers", options.centers, 1, _MOST_CENTERS),
        check_count("--samples", options.samples, 2, _MOST_SAMPLES),
        check_count("--trials", options.trials, 2, _MOST_TRIALS),
        check_count("--seed", options.seed, 0),
    )
    with figure_file(options, "nic") as save_figure:
        curves = list(tqdm(experiment, total=len(BIAS_POPULATIONS), leave=False, disable=None))
        print(*map(_table, curves), sep="\n")
        save_figure(nic_figure(curves))


def _table(curve: BiasCurve) -> str:
    population, _, measured = curve
    lines = [population.name, "  beta/beta_c      h_NIC  P x bias  standard error"]
    biases, errors = measured.n_samples * measured.bias, measured.n_samples * measured.standard_error
    columns = (measured.beta, measured.effective_parameters, biases, errors)
    for beta, expected, bias, error in zip(*columns, strict=True):
        nic = f"{expected:.3f}" if np.isfinite(expected) else "undefined"
        lines.append(f"{beta / population.critical_beta:13.2f}{nic:>11}{bias:10.3f}{error:16.3f}")
    return "\n".join([*lines, ""])
