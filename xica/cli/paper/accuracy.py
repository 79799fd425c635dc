"""Run Akaho's digit experiment: accuracy before and after EM, and as the pairs are thinned."""

import argparse

from ..._core.checks import check_count
from ...concepts.experiment import COLUMNS, METHODS, SHARES, accuracies, score_methods
from ...datasets import spoken_digits
from .._options import add_figure_arguments, figure_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_figure_arguments(parser, "accuracy", seeded="the first data set")
    parser.add_argument("--trials", type=int, default=1, help="data sets to average over (default: 1)")


def run(options: argparse.Namespace) -> None:
    from tqdm import trange

    from ...plot.concepts import accuracy

    n_trials, first = check_count("--trials", options.trials, 1), check_count("--seed", options.seed, 0)
    with figure_file(options, "accuracy") as save_figure:
        seeds = trange(first, first + n_trials, unit="trial", leave=False, disable=None)
        scores = [score for seed in seeds for score in score_methods(spoken_digits(seed=seed))]
        print(f"Per cent of unseen images answered right, mean of {n_trials}\n")
        print(f"{'Method':20}{'DataSet':>8}", *(f"{name:>10}" for name in COLUMNS))
        for method in METHODS:
            for share in SHARES:
                means = accuracies(scores, method, share).mean(axis=0)
                print(f"{method:20}{share:8g}", *(f"{mean:10.1f}" for mean in means))
        print()
        save_figure(accuracy(scores))
