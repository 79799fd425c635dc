"""Learn from a CSV file whose rows each name an image and a recording of one word about it."""

import argparse
from pathlib import Path

from ..._core.checks import check_count
from ...concepts.api import METHODS, learn_concepts
from ...io.outputs import output_files
from ...io.pairs import read_pairs
from .._options import add_backend, add_output

_MOST_NAMES = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pairs", type=Path, help="the list; its paths start from its own folder")
    add_output(parser, "the model to write", "NAME_concepts.npz")
    parser.add_argument("-n", "--n-attributes", type=int, help="how many attributes (default: find out)")
    parser.add_argument("--method", choices=METHODS, default="auto")
    add_backend(parser, "numpy")


def run(options: argparse.Namespace) -> None:
    if options.n_attributes is not None:
        check_count("--n-attributes", options.n_attributes, 1)
    path = options.output or Path(f"{options.pairs.stem}_concepts.npz")
    images, recordings = read_pairs(options.pairs)
    inputs = {options.pairs, *images, *recordings}
    chosen = {name: getattr(options, name) for name in ("n_attributes", "method", "backend")}
    with output_files(path.parent, [path.name], inputs=inputs, force=options.force) as drafts:
        model = learn_concepts(images, recordings, **chosen)
        model.save(drafts / path.name)
    print(f"{len(images)} pairs of {len(set(images))} images and {len(set(recordings))} recordings")
    for number, words in enumerate(model.vocabulary):
        names = f"words as in {', '.join(word.name for word in words[:_MOST_NAMES])}"
        names += f" and {len(words) - _MOST_NAMES} more" if len(words) > _MOST_NAMES else ""
        count = (model.attributes == number).sum()
        print(f"Attribute {number + 1}: {count} pairs" + (f", {names}" if model.method == "auto" else ""))
    if n_left_out := (model.attributes < 0).sum():
        print(f"Left out: {n_left_out} pairs, whose words fit no attribute")
    print(f"The model is in {path}")
