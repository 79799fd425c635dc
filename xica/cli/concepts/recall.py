"""Answer each image with a stored recording for each of its attributes."""

import argparse
from pathlib import Path

from ..._core.interfaces import Array
from ...concepts import ConceptModel, load_concepts
from ...io.audio import write_audio
from ...io.outputs import output_files
from .._options import add_backend, add_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="what `xica concepts learn` wrote")
    parser.add_argument("images", type=Path, nargs="+", metavar="image")
    add_output(parser, "a folder for the recordings, as IMAGE-1.wav and so on", "none")
    add_backend(parser, "numpy")


def run(options: argparse.Namespace) -> None:
    model = load_concepts(options.model)
    if not options.output:
        _answer(model, options)
        return
    sets, inputs = _names(options.images, model.n_attributes), [options.model, *options.images]
    with output_files(options.output, *sets, inputs=inputs, force=options.force) as drafts:
        for names, indices in zip(sets, _answer(model, options), strict=True):
            for name, index in zip(names, indices, strict=True):
                samples, sample_rate, _ = model.recordings[index]
                write_audio(drafts / name, samples[None], sample_rate)
    print(f"The recordings are in {options.output}")


def _answer(model: ConceptModel, options: argparse.Namespace) -> Array:
    answers = model.recall(options.images, backend=options.backend)
    for image, indices in zip(options.images, answers, strict=True):
        print(f"{image}: {', '.join(model.recordings[index].name for index in indices)}")
    return answers


def _names(images: list[Path], n_attributes: int) -> list[list[str]]:
    stems = [image.stem for image in images]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [f"{number}-{stem}" for number, stem in enumerate(stems, 1)]
    return [[f"{stem}-{number + 1}.wav" for number in range(n_attributes)] for stem in stems]
