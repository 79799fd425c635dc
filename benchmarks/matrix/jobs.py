"""Cells for trials, concepts, saved files, figures and the commands. A command's time is its process's."""

import functools
import io
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import signals
from audio import RATE, recording
from cell import Case, Cell, Peer, Work, imported

import xica

SCRATCH = tempfile.TemporaryDirectory()
PICARD_SCRIPT = """
import numpy as np, picard
X = np.loadtxt("table.csv", delimiter=",").T
whitener, W, sources = picard.picard(X, ortho=False, extended=False, tol=1e-5)
np.savez("theirs.npz", whitener, W, sources)
np.savetxt("theirs.csv", sources.T, "%.10g", delimiter=",")
"""
PYROOMACOUSTICS_SCRIPT = """
import pyroomacoustics as pra, soundfile
from pyroomacoustics.transform import stft
audio, rate = soundfile.read("meeting.wav")
window = pra.hann(4096)
Y = pra.bss.auxiva(stft.analysis(audio, 4096, 1024, window), n_iter=50)
talkers = stft.synthesis(Y, 4096, 1024, stft.compute_synthesis_window(window, 1024))
soundfile.write("theirs.wav", talkers, rate)
"""


def new_folder():
    return Path(tempfile.mkdtemp(dir=SCRATCH.name))


def alone(call, n_bytes=0):
    """No peer does this job. Without `n_bytes` it has no floor worth stating."""
    return Case(call, [], lambda _: Work(n_bytes))


def trials(n_trials):
    by_hand = functools.partial(lambda count: imported("trials.by_hand")(count), min(n_trials, 100))
    one = np.empty((6, 1000), np.complex64)
    least = Work(
        0, n_trials * signals.products(one) * (2.5 + 30 * signals.sweep_products(one, "auxica1")), 32
    )
    options = {"n_trials": n_trials, "max_iter": 30, "tol": 0, "backend": "numpy", "progress": False}
    call = functools.partial(xica.run_trials, "auxica1", "stationary", 6, **options)
    return Case(call, [Peer("NumPy, torchiva, SciPy", by_hand, min(1, 100 / n_trials))], lambda _: least)


def write_trials(n_trials=5000):
    options = {"methods": ["auxica1", "fastica"], "n_sources": 2, "n_samples": 100, "score_at": [1, 2, 5]}
    xica.trials.write_trials(
        folder := new_folder(), n_trials=n_trials, backend="numpy", progress=False, **options
    )
    return folder


@functools.cache
def scores():
    return xica.trials.read_trials(write_trials())


@functools.cache
def lesson():
    return xica.datasets.spoken_digits(n_train=4, n_test=1, size=(120, 160), seed=0)


def learn():
    return xica.learn_concepts(lesson().images, lesson().utterances, lesson().sample_rate)


def on(prepare, call):
    return lambda: alone(functools.partial(call, prepare()))


def saved():
    result = xica.auxica(signals.mixed((32, 100_000), "float64"), max_iter=1, tol=0)
    result.save(path := new_folder() / "result.npz")
    return alone(functools.partial(xica.load, path), 2 * result.sources.nbytes)


def drawn(name, prepare):
    def call(arguments):
        getattr(xica.plot, name)(*arguments).savefig(io.BytesIO(), format="png")

    return on(prepare, call)


def library_cells():
    for n_trials in (25, 5000):
        yield Cell(
            "run_trials",
            f"{n_trials:,} trials, K = 6, 30 sweeps",
            functools.partial(trials, n_trials),
            n_trials > 25,
        )
    yield Cell("trials.write_trials", "30,000 rows, 2 x 100", lambda: alone(write_trials))
    yield Cell("trials.read_trials", "30,000 rows", on(write_trials, xica.trials.read_trials))
    yield Cell("trials.summarise", "30,000 rows", on(scores, xica.trials.summarise))
    yield Cell("trials.curves", "30,000 rows", on(scores, xica.trials.curves))
    yield Cell(
        "trials.regenerate", "6 x 1,000", lambda: alone(lambda: xica.trials.regenerate("sparse", 6, 1000, 7))
    )
    yield Cell("datasets.spoken_digits", "600 images of 160 x 120", lambda: alone(lesson.__wrapped__))
    yield Cell("learn_concepts", "1,440 pairs", on(lesson, lambda _: learn()), True)
    yield Cell(
        "ConceptModel.recall", "120 images", on(learn, lambda model: model.recall(lesson().test_images))
    )
    yield Cell("load", "32 x 100,000 sources", saved)
    figures = {
        "sources": ("32 x 100,000", lambda: [signals.mixed((32, 100_000), "float32")]),
        "convergence": (
            "100 problems",
            lambda: [xica.auxica(signals.mixed((100, 4, 1000), "float64"), history=True)],
        ),
        "spectrograms": ("2 channels, 120 s", lambda: [recording(2, 120), RATE]),
        "trial_summary": ("6 rows", lambda: [xica.trials.summarise(scores())]),
        "trial_curves": ("6 curves", lambda: [xica.trials.curves(scores())]),
        "bifurcation": ("8 centres", lambda: [xica.rbbm_path(signals.mixed((2, 300), "float64").T, 8)]),
    }
    for name, (label, prepare) in figures.items():
        yield Cell(f"plot.{name}, to PNG", label, drawn(name, prepare))


def command(arguments, prepare=lambda folder: None, peer=None, script=None):
    def build():
        prepare(folder := new_folder())
        run = functools.partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        others = [Peer(peer, lambda: run([sys.executable, "-c", script]))] if peer else []
        own = lambda: [word.replace("NEW", str(new_folder())) for word in arguments.split()]  # noqa: E731
        return Case(lambda: run([sys.executable, "-m", "xica", *own()]), others, lambda _: Work(0))

    return build


def write_table(folder, shape):
    np.savetxt(folder / "table.csv", signals.mixed(shape, "float64").T, "%.7g", delimiter=",")


def write_meeting(folder, seconds):
    imported("soundfile.write")(folder / "meeting.wav", recording(2, seconds).T, RATE)


def write_grid(folder):
    (folder / "grid.toml").write_text('methods = ["auxica1", "fastica"]\nn_sources = 2\nn_trials = 1000\n')


def write_pairs(folder):
    rows = []
    for number, (image, utterance) in enumerate(zip(lesson().images, lesson().utterances, strict=True)):
        imported("PIL.Image.fromarray")(image).save(folder / f"{number}.jpg", quality=95)
        imported("soundfile.write")(folder / f"{number}.wav", utterance, lesson().sample_rate)
        rows.append(f"{number}.jpg,{number}.wav\n")
    (folder / "pairs.csv").write_text("".join(rows))


def write_model(folder):
    learn().save(folder / "model.npz")
    imported("PIL.Image.fromarray")(lesson().test_images[0]).save(folder / "new.jpg")


def command_cells():
    for shape in ((3, 1000), (32, 100_000)):
        build = command(
            "ica table.csv -o NEW",
            functools.partial(write_table, shape=shape),
            "Picard",
            PICARD_SCRIPT,
        )
        yield Cell("xica ica", f"CSV of {shape[1]:,} x {shape[0]}", build)
    for seconds in (10, 120):
        prepare = functools.partial(write_meeting, seconds=seconds)
        build = command("separate meeting.wav -o NEW", prepare, "pyroomacoustics", PYROOMACOUSTICS_SCRIPT)
        yield Cell("xica separate", f"{seconds} s of stereo", build)
    yield Cell("xica trials", "6,000 rows, K = 2", command("trials grid.toml -o NEW", write_grid))
    yield Cell(
        "xica concepts learn",
        "1,440 JPEG and WAV files",
        command("concepts learn pairs.csv -o NEW/m.npz", write_pairs),
    )
    yield Cell("xica concepts recall", "1 image", command("concepts recall model.npz new.jpg", write_model))
    yield Cell(
        "xica paper", "100 trials, and plot.paper_figure", command("paper --trials 100 -o NEW/figure.png")
    )
