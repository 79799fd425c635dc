"""How often the default call of `auxica` is right, and what that costs. Name some parts, or none for all.

The part `eeg` needs MNE, jamica and the recordings.
"""

import collections
import functools
import sys
import time
import warnings

import numpy as np
import scipy.signal
from distributions import DISTRIBUTIONS, draw, random_names
from picard import picard
from recordings import high_passed_eeg
from sklearn.decomposition import FastICA
from timing import in_turns_ms, print_header, print_row

import xica
from xica.metrics import amari_index, mutual_information_reduction


def extended_picard(X):
    whitener, W, _ = picard(X, ortho=False, extended=True, random_state=0)
    return W @ whitener


def fastica(X):
    return FastICA(random_state=0).fit(X.T).components_


def is_right(estimates, sources):
    return abs(estimates @ sources.mT / sources.shape[-1]).max(axis=-2).min(axis=-1) > 0.97


def mixtures():
    """Each of 1,080 is separated alone, and in a batch with those of its shape."""
    print_header("Samples", "Mixtures", "Right alone", "Right in a batch")
    for n_samples, count in (5000, 70), (20_000, 40), (100_000, 10):
        alone, batched = [], []
        for n_sources in range(2, 11):
            rng = np.random.default_rng([2027, n_samples, n_sources])
            trials = [draw(rng, random_names(rng, n_sources), n_samples) for _ in range(count)]
            sources, mixing = map(np.array, zip(*trials, strict=True))
            alone += [is_right(xica.auxica(A @ S).sources, S) for S, A in trials]
            batched += list(is_right(xica.auxica(mixing @ sources).sources, sources))
        print_row(f"{n_samples:,}", len(alone), sum(alone), sum(batched))


def amari():
    print_header("Four sources", "xica", "Extended Picard", "FastICA")
    for name in DISTRIBUTIONS:
        rng, scores = np.random.default_rng(2027), collections.defaultdict(list)
        for _ in range(10):
            sources, mixing = draw(rng, [name] * 4, 10_000)
            for solve in (lambda X: xica.auxica(X).demixing, extended_picard, fastica):
                scores[solve.__name__].append(amari_index(solve(mixing @ sources), mixing))
        print_row(name, *(float(np.mean(own)) for own in scores.values()))


def paper():
    print_header("Source", "SNR, log cosh (dB)", "SNR, default", "Time, log cosh (ms)", "Default / log cosh")
    for source in xica.datasets.SOURCES:
        trials = xica.datasets.mixture(source, 6, n_trials=1000, dtype="complex64", seed=0)
        calls = [functools.partial(xica.auxica, trials.signals, contrast=own) for own in ("logcosh", "auto")]
        scores = (float(xica.metrics.snr(call().project_back(), trials.images()).mean()) for call in calls)
        fixed, learned = in_turns_ms(*calls)
        print_row(source, *scores, fixed, learned / fixed)


def noise():
    print_header("Channels", "Samples", "Runs", "White noise is identifiable", "Low-passed noise is")
    rng = np.random.default_rng(2027)
    for shape in (400, 2, 2000), (200, 5, 5000), (40, 16, 5000), (10, 64, 10_000), (1, 256, 20_000):
        white = rng.standard_normal(shape)
        results = (xica.auxica(X) for X in (white, scipy.signal.lfilter([1], [1, -0.9], white)))
        counts = (np.count_nonzero(result.identifiable.sum(axis=-1) > 1) for result in results)
        print_row(shape[1], f"{shape[2]:,}", shape[0], *counts)


def noisy_channels(rng, n_sources, n_channels, n_samples):
    signals = rng.normal(size=(n_channels, n_sources)) @ rng.laplace(size=(n_sources, n_samples))
    return signals + rng.uniform(0.3, 2) * rng.standard_normal(signals.shape)


def counting():
    rng, n_right = np.random.default_rng(2027), 0
    for n_channels in np.geomspace(50, 2000, 40).astype(int):
        X = noisy_channels(rng, n_sources := rng.integers(3, 31), n_channels, 4000)
        n_right += len(xica.auxica(X, "auto", max_iter=0, tol=0).sources) == n_sources
    print(f"n_components='auto' is right in {n_right} of 40 runs.")
    X = noisy_channels(rng, 20, 1200, 50_000)
    xica.auxica(X, 20)
    print_header("1,200 x 50,000", "Seconds")
    print_row("xica", timed(xica.auxica, X, 20)[1])
    for solver in ("svd", "eigh"):
        print_row(f"FastICA, {solver}", timed(FastICA(20, whiten_solver=solver).fit, X.T)[1])


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def eeg(n_subsets=5):
    import jamica

    def amica(X, seed):
        solver = jamica.Amica(jamica.AmicaConfig(max_iter=600), random_state=seed)
        return np.asarray(solver.fit(X).unmixing_matrix_sensor_)

    print_header("Recording", "MIR", "Less AMICA's", "Less Picard's", "Seconds", "AMICA's", "Picard's")
    for name in ("eeglab32", "motor64"):
        signals, rows = high_passed_eeg(name), []
        xica.auxica(signals)
        for seed in range(n_subsets):
            order = np.random.default_rng(seed).permutation(signals.shape[1])
            X = np.ascontiguousarray(signals[:, np.sort(order[: len(order) * 9 // 10])])
            fits = (
                timed(lambda X: xica.auxica(X).demixing, X),
                timed(amica, X, seed),
                timed(extended_picard, X),
            )
            ours, *theirs = (mutual_information_reduction(W, X) for W, _ in fits)
            rows.append([ours, *(ours - other for other in theirs), *(seconds for _, seconds in fits)])
        print_row(name, *(f"{value:.3f}" for value in np.median(rows, axis=0)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in (mixtures, amari, paper, noise, counting, eeg):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
