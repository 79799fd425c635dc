"""The time of `separate`, `wpe`, `cacgmm` and the stream separator beside the peers, and of a long file."""

import argparse
import functools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import hard_scenes
import numpy as np
import peers
import scenes
import soundfile
import soxr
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


def slowest_block():
    print_header("Microphones", "Slowest call with 10 ms (ms of CPU)")
    for name in ("talk_4m3t", "spare_8m3t"):
        audio = np.tile(hard_scenes.make(name).mix, 4)[:, : 30 * scenes.DRY_RATE]
        for _ in range(2):  # The first compiles.
            separator, times = xica.StreamSeparator(len(audio), scenes.DRY_RATE), []
            for block in np.split(audio, 3000, axis=1):
                start = time.process_time()
                separator.process(block)
                times.append(time.process_time() - start)
        print_row(len(audio), 1e3 * max(times))


def echo_and_masks(n_iter=10):
    from nara_wpe.wpe import wpe
    from ssspy.bss.cacgmm import CACGMM

    print_header("Call", "Microphones", "xica", "Peer", "Ratio")
    meeting = np.tile(scenes.read("scenes/meeting1_mics8.flac"), 2)[:, : 10 * scenes.DRY_RATE]
    for audio in (meeting[::2], meeting):
        X, peer = (
            xica.stft(audio, scenes.DRY_RATE, window_ms=64),
            CACGMM(3, permutation_alignment=False, record_loss=False),
        )
        start, wide = xica.cacgmm(X, 3, n_iter=0), X.astype(complex)
        pairs = {
            "wpe": (functools.partial(xica.wpe, X), functools.partial(wpe, wide)),
            "cacgmm": (
                functools.partial(xica.cacgmm, X, 3, init=start, n_iter=n_iter),
                functools.partial(peer, wide.swapaxes(0, 1), n_iter=n_iter),
            ),
        }
        for name, calls in pairs.items():
            ours, theirs = in_turns_ms(*calls, rounds=1)
            print_row(name, len(audio), ours, theirs, theirs / ours)


def long_file():
    _run_command(scenes.recorded("office2").audio.T, (1, 36, 360))


def long_meeting(minutes=60):
    """Two recorders of four microphones, 0.5 s and 50 ppm apart, and every option."""
    audio = hard_scenes.conversation(np.random.default_rng(0), hard_scenes.circle(8)).mix.T
    _run_command(audio, [minutes], "--dereverberate", "--plot", "--reference", "all", drift=50e-6)


def _run_command(audio, lengths, *options, drift=0):
    # Its own peak: the figure that a parent is told includes what the child inherited.
    script = "import xica.cli, pathlib; xica.cli.main(); print(pathlib.Path('/proc/self/status').read_text())"
    print_header("Minutes", "Seconds", "Peak MB")
    with tempfile.TemporaryDirectory() as folder:
        for repeats in lengths:
            paths = [Path(folder) / name for name in ("a.wav", "b.wav")[: 1 + bool(drift)]]
            for number, (path, own) in enumerate(zip(paths, np.hsplit(audio, len(paths)), strict=True)):
                rate, size = scenes.DRY_RATE, own.shape[1]
                clock = soxr.ResampleStream(rate, rate * (1 + number * drift), size)
                with soundfile.SoundFile(path, "w", rate, size) as file:
                    file.write(np.zeros((number * rate // 2, size)))
                    for _ in range(repeats):
                        file.write(clock.resample_chunk(np.ascontiguousarray(own)))
            start = time.perf_counter()
            command = [sys.executable, "-c", script, "separate", *paths, "-o", folder, "--force", *options]
            status = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
            peak = int(status.split("VmHWM:")[1].split()[0]) / 1000
            print_row(repeats * len(audio) / scenes.DRY_RATE / 60, time.perf_counter() - start, peak)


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
    parts = "separation echo_and_masks stream slowest_block long_file long_meeting gpu"
    parser.add_argument("parts", nargs="+", choices=parts.split())
    for part in parser.parse_args().parts:
        globals()[part]()
