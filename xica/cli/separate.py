"""Separate the talkers in a recording from several microphones."""

import argparse
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .._core.backends import resolve_backend, to_numpy
from .._core.interfaces import Array
from .._kernels import Kernels
from ..audio.filters import METHODS
from ..audio.job import Job, Reference, prepare
from ..audio.overview import overview
from ..audio.recording import check_counts
from ..io.audio import AudioFiles, write_unclipped
from ..io.outputs import output_files
from ._options import add_backend, add_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", type=Path, nargs="+", metavar="IN", help="one multichannel file, or one for each microphone"
    )
    add_output(parser, "the folder to write to", "NAME_separated")
    parser.add_argument("--plot", action="store_true", help="also draw the spectrograms")
    parser.add_argument(
        "-n", "--n-sources", type=int, help="how many talkers (default: one for each microphone)"
    )
    parser.add_argument(
        "--reference",
        type=microphone,
        help="the microphone to hear them at, from 0, or 'all' (default: the first that hears them)",
    )
    parser.add_argument("--method", choices=METHODS, default="auto")
    parser.add_argument("--window-ms", type=float, help="the window (default: by the length, up to 640)")
    add_backend(parser, "numpy")


def microphone(text: str) -> Reference:
    return "all" if text.lower() == "all" else int(text)


class _Watched(AudioFiles):
    """Files that move a progress bar as they are read."""

    bar: Any

    def blocks(self, length: int) -> Iterator[Array]:
        for block in super().blocks(length):
            self.bar.total = max(self.bar.total, self.bar.n + block.shape[-1])  # An offset adds a pass.
            self.bar.update(block.shape[-1])
            yield block


def run(options: argparse.Namespace) -> None:
    from tqdm import tqdm

    files, backend = _Watched(options.files), resolve_backend(options.backend)
    check_counts(files, options.n_sources)
    stem = options.files[0].stem
    folder = options.output or Path(f"{stem}_separated")
    names = [f"{stem}_{number}.wav" for number in range(options.n_sources or files.shape[0])]
    figures = [f"{stem}.png"] * options.plot
    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    with (
        output_files(folder, names + figures, inputs=options.files, force=options.force) as drafts,
        tqdm(total=2 * files.shape[1], bar_format=layout, leave=False, disable=None) as files.bar,
    ):
        chosen = (options.n_sources, options.method, options.reference, options.window_ms)
        job = prepare(files, *chosen, backend, Kernels("auto"))
        names = names[: job.estimator.n_sources]
        paths, shape = [drafts / name for name in names], (len(job.views), job.n_samples)
        gain = write_unclipped(paths, map(to_numpy, job.outputs()), files.sample_rate, shape)
        for name in figures:
            _draw(job, files, paths, gain).savefig(drafts / name, dpi=110)
    print(f"Wrote {', '.join(names + figures)} in {folder}")
    if gain < 1:
        print(f"All are {-20 * math.log10(gain):.1f} dB quieter than in the recording, so that none clips.")


def _draw(job: Job, files: AudioFiles, paths: list[Path], gain: float) -> Any:
    from ..plot.audio import draw_spectrograms

    heard, first = overview(AudioFiles(paths)) / gain**2, job.references[0]
    if job.is_everywhere:
        heard = heard[len(job.views) * np.arange(len(paths)) + job.references]
    powers = np.concatenate([overview(files)[first, None], heard])
    return draw_spectrograms(powers, files, [f"Microphone {first}", *(path.name for path in paths)])
