"""The time of `separate`, `auxiva`, `ilrma` and the stream separator beside the peers, and of a long file."""

import argparse
import functools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import peers
import scenes
import soundfile
import threadpoolctl
from timing import in_turns_ms, median_ms, print_header, print_row

import xica

N_ITER = 50


def separation():
    print_header("Scene", "xica", "ssspy", "Ratio")
    for scene in map(scenes.recorded, ("office2", "office4")):
        X = xica.stft(scene.audio, scene.sample_rate)
        ours, theirs = in_turns_ms(
            functools.partial(xica.separate, scene.audio, scene.sample_rate),
            functools.partial(peers.ssspy_aligned, X),
        )
        print_row(scene.name, ours, theirs, theirs / ours)


def models():
    print_header(
        "Call", "Scene", "xica", "ssspy", "pyroomacoustics", "torchiva IP", "torchiva ISS", "Fastest / xica"
    )
    others = {
        xica.auxiva: (peers.ssspy_auxiva, peers.pyroomacoustics),
        xica.ilrma: (peers.ssspy_ilrma, peers.pyroomacoustics_ilrma),
    }
    for function, numpy_peers in others.items():
        for scene in map(scenes.recorded, ("office2", "office4")):
            X = xica.stft(scene.audio, scene.sample_rate)
            own = functools.partial(function, X, method="auxica1", max_iter=N_ITER, tol=0)
            calls = [peer(X, N_ITER) for peer in numpy_peers]
            calls += [
                peer(X, N_ITER, is_low_rank=function is xica.ilrma)
                for peer in (peers.torchiva_ip, peers.torchiva_iss)
            ]
            ours, *theirs = in_turns_ms(own, *calls)
            print_row(function.__name__, scene.name, ours, *theirs, min(theirs) / ours)


def stream():
    audio = np.tile(scenes.recorded("office4").audio, 3)

    def run(length):
        separator = xica.StreamSeparator(len(audio), scenes.DRY_RATE)
        for start in range(0, audio.shape[1], length):
            separator.process(audio[:, start : start + length])

    print_header("Block", "Times real time, on one core")
    with mock.patch.dict(os.environ, OMP_NUM_THREADS="1"), threadpoolctl.threadpool_limits(1):
        for length in (160, 1024, 16_000):
            print_row(length, 30_000 / median_ms(functools.partial(run, length)))


def long_file():
    audio = scenes.recorded("office2").audio.T
    # Its own peak: the figure that a parent is told includes what the child inherited.
    script = "import xica.cli, pathlib; xica.cli.main(); print(pathlib.Path('/proc/self/status').read_text())"
    print_header("Minutes", "Seconds", "Peak MB")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "meeting.wav"
        for repeats in (1, 36, 360):
            with soundfile.SoundFile(path, "w", scenes.DRY_RATE, 2) as file:
                for _ in range(repeats):
                    file.write(audio)
            start = time.perf_counter()
            command = [sys.executable, "-c", script, "separate", path, "-o", folder, "--force"]
            status = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
            print_row(
                repeats / 6, time.perf_counter() - start, int(status.split("VmHWM:")[1].split()[0]) / 1000
            )


def gpu():
    """It needs no recording: the work does not depend on the content."""
    import cupy

    wait = cupy.cuda.Device().synchronize
    audio = xica.datasets.mixture("sparse", 4, 160_000, dtype="float32", seed=0, backend="cupy").signals
    X = xica.stft(audio, scenes.DRY_RATE)
    print_header("10 s from 4 microphones", "xica", "torchiva IP", "torchiva ISS")
    print_row("separate", median_ms(functools.partial(xica.separate, audio, scenes.DRY_RATE), wait))
    for function in (xica.auxiva, xica.ilrma):
        calls = [functools.partial(function, X, max_iter=N_ITER, tol=0)]
        calls += [
            peer(X.get(), N_ITER, "cuda", function is xica.ilrma)
            for peer in (peers.torchiva_ip, peers.torchiva_iss)
        ]
        print_row(function.__name__, *(median_ms(call, wait) for call in calls))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=("separation", "models", "stream", "long_file", "gpu"))
    for part in parser.parse_args().parts:
        globals()[part]()
