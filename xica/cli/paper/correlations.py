"""Draw the canonical correlations between images and speech in Akaho's digit experiment."""

import argparse

from ..._core.checks import check_count
from ...concepts.experiment import slides_correlations
from ...datasets import spoken_digits
from .._options import add_figure_arguments, figure_file

_N_PRINTED = 15


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_figure_arguments(parser, "correlations", seeded="the images and speech")


def run(options: argparse.Namespace) -> None:
    from ...plot.concepts import canonical_correlations

    seed = check_count("--seed", options.seed, 0)
    with figure_file(options, "correlations") as save_figure:
        values, shuffled = slides_correlations(spoken_digits(n_test=1, seed=seed))
        print("Largest correlations:", *(f"{value:.2f}" for value in values[:_N_PRINTED]))
        n_large = (values > 0.5).sum()
        print(f"{n_large} are above 0.5. With the pairs shuffled, the largest is {shuffled[0]:.2f}.")
        save_figure(canonical_correlations(values, shuffled))
