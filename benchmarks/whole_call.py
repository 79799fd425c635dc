"""Milliseconds for the whole call (checks, whitening, 20 AuxICA1 iterations, sources), beside torchiva."""

import argparse
import functools

import peers
from timing import in_turns_ms, median_ms, print_header, print_row

import xica

N_ITER = 20
CPU_SHAPES = [(1000, 2, 1000), (513, 2, 321), (333, 3, 777), (2049, 4, 320), (257, 5, 1501), (300, 6, 1000)]
GPU_SHAPES = [(10000, 2, 1000), (10000, 6, 1000), (2049, 4, 320), (513, 2, 320)]


def signals(n_problems, n_sources, n_samples):
    options = {"n_trials": n_problems, "dtype": "complex64", "seed": 0}
    return xica.datasets.mixture("stationary", n_sources, n_samples, **options).signals


def ours(X, n_iter=N_ITER):
    return functools.partial(xica.auxica, X, method="auxica1", contrast="logcosh", max_iter=n_iter, tol=0)


def on_cpu():
    others = [peers.torchiva_ip, peers.torchiva_iss]
    print_header("Shape", "xica", *(peer.__name__ for peer in others), "Fastest peer / xica")
    for shape in CPU_SHAPES:
        X = signals(*shape)
        own, *times = in_turns_ms(ours(X), *(peer(X, N_ITER) for peer in others), rounds=1)
        print_row(shape, own, *times, min(times) / own)


def on_gpu():
    import cupy

    timed = functools.partial(median_ms, wait=cupy.cuda.Device().synchronize, seconds=1.0)
    others = [peers.torchiva_ip, peers.torchiva_iss]
    names = [peer.__name__ for peer in others]
    print_header("Shape", "xica", "One iteration", "From the host", *names, "Fastest peer / xica")
    for shape in GPU_SHAPES:
        X = signals(*shape)
        on_device = cupy.asarray(X)
        own = timed(ours(on_device))
        iteration = (timed(ours(on_device, 6 * N_ITER)) - own) / (5 * N_ITER)
        from_host = timed(functools.partial(ours(X), backend="cupy"))
        times = [timed(peer(X, N_ITER, "cuda")) for peer in others]
        print_row(shape, own, iteration, from_host, *times, min(times) / own)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true", help="time CuPy against torchiva on the GPU")
    (on_gpu if parser.parse_args().gpu else on_cpu)()
