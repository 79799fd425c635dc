"""Milliseconds to a relative gradient of 1e-5 on one large problem, beside Picard: medians over five runs.

Each run has its own random start, and where the data is drawn, its own data.
XICA_DATA_DIR holds the recordings.
"""

import argparse
import functools
import time
import warnings

import numpy as np
import picard
import scipy.stats
from recordings import foetal_ecg, high_passed_eeg
from sklearn.datasets import load_sample_images
from sklearn.feature_extraction.image import extract_patches_2d
from timing import print_header, print_row

import xica


def eeg(name, seed):
    """Seven in eight of the channels."""
    signals = high_passed_eeg(name)
    return signals[np.sort(np.random.default_rng(seed).permutation(len(signals))[: len(signals) * 7 // 8])]


def patches(seed):
    greys = [image.mean(axis=-1) for image in load_sample_images().images]
    cuts = [extract_patches_2d(grey, (8, 8), max_patches=10_000, random_state=seed) for grey in greys]
    return np.concatenate(cuts).reshape(-1, 64).T.copy()


def laplace(n_sources, n_samples, seed):
    return xica.datasets.mixture("stationary", n_sources, n_samples, dtype="float64", seed=seed).signals


CASES = {
    "3x1000": functools.partial(laplace, 3, 1000),
    "foetal_ecg": lambda seed: foetal_ecg(),
    **{name: functools.partial(eeg, name) for name in ("eeglab32", "motor64")},
    "patches": patches,
    "128x50000": functools.partial(laplace, 128, 50_000),
}


def timed(function):
    """The best time of the calls that fit in a second, and the result."""
    time.sleep(0.3)  # Until the last contender's BLAS threads have stopped spinning.
    times = []
    while sum(times) < 1:
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return 1e3 * min(times), result


def compare(X, seed, backend):
    rotation = scipy.stats.ortho_group.rvs(len(X), random_state=seed)
    options = {"ortho": False, "extended": False, "tol": 1e-5, "max_iter": 2000, "w_init": rotation}
    theirs, (whitener, W, sources) = timed(lambda: picard.picard(X, **options))
    objective = (
        np.mean(np.logaddexp(sources, -sources) - np.log(2), axis=1).sum()
        - np.linalg.slogdet(W @ whitener)[1]
    )
    start = {"contrast": "logcosh", "tol": 1e-5, "init": rotation @ whitener, "backend": backend}
    ours, result = timed(lambda: xica.auxica(X, **start))
    assert result.converged
    return theirs, ours, theirs / ours, result.objective - objective


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help=f"of {', '.join(CASES)}")
    parser.add_argument("--gpu", action="store_true", help="one run on 128 x 1,000,000 with xica on the GPU")
    options = parser.parse_args()
    cases = {name: CASES[name] for name in options.cases}
    n_runs, backend = 5, "numpy"
    if options.gpu:
        cases, n_runs, backend = {"128x1000000": functools.partial(laplace, 128, 1_000_000)}, 1, "cupy"
    warnings.simplefilter("ignore", xica.IdentifiabilityWarning)
    print_header("Data", "Picard", "xica, log cosh", "Picard / xica", "J minus Picard's")
    for name, draw in cases.items():
        xica.auxica(draw(0), init=np.eye(len(draw(0))), contrast="logcosh", backend=backend)  # It compiles.
        *figures, gap = np.median([compare(draw(seed), seed, backend) for seed in range(n_runs)], axis=0)
        print_row(name, *figures, f"{gap:+.1e}")
