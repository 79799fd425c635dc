"""Answer each image with a stored recording for each of its attributes."""

import argparse
from pathlib import Path

from ..._core.files import writing
from ...concepts import load_concepts
from ...io.audio import write_audio
from .._options import add_backend, add_output, check_outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="what `xica concepts learn` wrote")
    parser.add_argument("images", type=Path, nargs="+", metavar="image")
    add_output(parser, "a folder for the recordings, as IMAGE-1.wav and so on", "none")
    add_backend(parser, "numpy")


def run(options: argparse.Namespace) -> None:
    model, folder = load_concepts(options.model), options.output
    if folder:
        paths = _paths(folder, options.images, model.n_attributes)
        check_outputs(paths, [options.model, *options.images], options.force)

    answers = model.recall(options.images, backend=options.backend)
    for image, indices in zip(options.images, answers, strict=True):
        print(f"{image}: {', '.join(model.recordings[index].name for index in indices)}")
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        for path, index in zip(paths, answers.flat, strict=True):
            samples, sample_rate, _ = model.recordings[index]
            with writing(path) as draft:
                write_audio(draft, samples[None], sample_rate)
        print(f"The recordings are in {folder}")


def _paths(folder: Path, images: list[Path], n_attributes: int) -> list[Path]:
    stems = [image.stem for image in images]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [f"{number}-{stem}" for number, stem in enumerate(stems, 1)]
    return [folder / f"{stem}-{number + 1}.wav" for stem in stems for number in range(n_attributes)]
