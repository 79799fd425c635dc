"""Cells for audio at 16 kHz. Talkers are noise that comes and goes, behind short random echoes."""

import functools
import math

import numpy as np
import peers
from cell import Case, Cell, Peer, Work, imported, lazily
from signals import products, sweep_products

import xica

RATE, SIZE, N_ITER = 16_000, 4096, 20


def recording(n_talkers, seconds):
    rng, n_samples = np.random.default_rng(0), RATE * seconds
    loudness = np.repeat(rng.random((n_talkers, 5 * seconds)) ** 4, RATE // 5, axis=1)
    talkers = np.fft.rfft(loudness * rng.normal(size=loudness.shape))
    echoes = rng.normal(size=(n_talkers, n_talkers, 64)) * np.geomspace(0.05, 0.0005, 64)
    return np.fft.irfft(np.sum(np.fft.rfft(echoes, n_samples) * talkers, axis=1)).astype(np.float32)


def fft_operations(audio):
    return 4 * audio.size * 2.5 * math.log2(SIZE)


def torch_stft(audio):
    import torch

    window = torch.hann_window(SIZE)
    return torch.stft(torch.asarray(audio), SIZE, SIZE // 4, window=window, return_complex=True)


def torch_istft(spectra):
    import torch

    return torch.istft(spectra, SIZE, SIZE // 4, window=torch.hann_window(SIZE))


def scipy_transform():
    return imported("scipy.signal.ShortTimeFFT").from_window("hann", RATE, SIZE, SIZE * 3 // 4)


def torchiva_pipeline(audio):
    """50 sweeps of AuxIVA between the two transforms. It is the fastest peer, and separates far less well."""
    spectra = torch_stft(audio).numpy().transpose(1, 0, 2)
    return torch_istft(peers.torchiva_iss(spectra, 50)())


def analysis(n_talkers, seconds):
    audio = recording(n_talkers, seconds)
    others = [Peer("torch", lambda: torch_stft(audio)), Peer("SciPy", lambda: scipy_transform().stft(audio))]
    least = Work(5 * audio.nbytes, fft_operations(audio), 32)
    return Case(lambda: xica.stft(audio, RATE), others, lambda _: least)


def synthesis(n_talkers, seconds):
    audio = recording(n_talkers, seconds)
    ours, tensor, array = xica.stft(audio, RATE), torch_stft(audio), scipy_transform().stft(audio)
    others = [
        Peer("torch", lambda: torch_istft(tensor)),
        Peer("SciPy", lambda: scipy_transform().istft(array)),
    ]
    least = Work(5 * audio.nbytes, fft_operations(audio), 32)
    return Case(lambda: xica.istft(ours, audio.shape[1]), others, lambda _: least)


def joint(n_talkers, seconds, function):
    X, is_low_rank = xica.stft(recording(n_talkers, seconds), RATE), function is xica.ilrma
    others = [
        Peer(peer.__name__.replace("_", " "), lazily(peer, X, N_ITER, is_low_rank=is_low_rank))
        for peer in (peers.torchiva_ip, peers.torchiva_iss)
    ]
    least = Work(2 * X.nbytes, products(X) * (2.5 + N_ITER * (1 + sweep_products(X, "auxica1"))), 32)
    return Case(
        functools.partial(function, X, method="auxica1", max_iter=N_ITER, tol=0), others, lambda _: least
    )


def separation(n_talkers, seconds):
    """The floor counts only the transforms and the filters' output: the fit's share depends on the length."""
    audio = recording(n_talkers, seconds)
    least = Work(2 * audio.nbytes, 2 * fft_operations(audio) + 16 * audio.size * n_talkers, 32)
    peer = Peer("torchiva iss", lambda: torchiva_pipeline(audio))
    return Case(lambda: xica.separate(audio, RATE), [peer], lambda _: least)


def on_spectra(n_talkers, seconds, function):
    """Their peers are in audio_speed.py."""
    X = xica.stft(recording(n_talkers, seconds), RATE, window_ms=64)
    return Case(functools.partial(function, X), [], lambda _: Work(2 * X.nbytes))


def stream(n_talkers, seconds):
    audio = recording(n_talkers, seconds)

    def call():
        separator = xica.StreamSeparator(n_talkers, RATE)
        return [separator.process(block) for block in np.split(audio, 100 * seconds, axis=1)]

    return Case(call, [], lambda _: Work(2 * audio.nbytes, 2 * fft_operations(audio), 32))


def cell(call, build, n_talkers, seconds, *options, first=False):
    return Cell(
        call,
        f"{n_talkers} channels, {seconds} s",
        functools.partial(build, n_talkers, seconds, *options),
        first,
    )


def cells():
    for size in ((2, 2), (4, 120)):
        yield cell("stft", analysis, *size)
        yield cell("istft", synthesis, *size)
    for function in (xica.auxiva, xica.ilrma):
        for n_talkers in (2, 8, 9):
            yield cell(f"{function.__name__}, 20 sweeps", joint, n_talkers, 5, function, first=n_talkers == 2)
    for size in ((2, 2), (2, 120), (4, 10), (8, 10), (9, 10)):
        yield cell("separate", separation, *size, first=size == (4, 10))
    yield cell("wpe", on_spectra, 4, 10, xica.wpe)
    yield cell("cacgmm", on_spectra, 4, 10, functools.partial(xica.cacgmm, n_sources=3))
    yield cell("StreamSeparator, 10 ms blocks", stream, 4, 10)
