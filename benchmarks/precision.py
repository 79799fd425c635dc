"""Mean SNR of the default rule in complex64 and complex128, over 20,000 trials at K = 6."""

import itertools
import warnings

import numpy as np
from timing import print_header, print_row

import xica

N_BATCHES, BATCH = 10, 2000

warnings.simplefilter("ignore", xica.ConvergenceWarning)
print_header("Source", "Contrast", "complex64 (dB)", "complex128 (dB)", "Trials with NaN", "Not converged")
for source, contrast in itertools.product(xica.datasets.SOURCES, ("logcosh", "laplace")):
    scores, n_nan, n_unconverged = {"complex64": [], "complex128": []}, 0, 0
    for seed in range(N_BATCHES):
        trials = xica.datasets.mixture(source, 6, n_trials=BATCH, seed=seed)
        for dtype, own in scores.items():
            result = xica.auxica(trials.signals.astype(dtype), contrast=contrast)
            n_nan += np.isnan(result.sources).any(axis=(1, 2)).sum()
            n_unconverged += np.sum(result.status != xica.Status.CONVERGED)
            own.append(xica.metrics.snr(result.project_back(), trials.images()))
    print_row(source, contrast, *(f"{np.mean(own):.2f}" for own in scores.values()), n_nan, n_unconverged)
