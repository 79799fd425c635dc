"""How well the tests, intervals and search of CCA and regression mixtures hold. It needs XICA_DATA_DIR."""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from timing import print_header, print_row

import xica

rng = np.random.default_rng(0)

print_header("Samples", "Columns", "Ridge", "Test", "Rejected at 5%, of 10,000")
for n, p, q, ridge in [(20, 3, 3, 0), (60, 25, 25, 0), (20, 30, 5, 0.1)]:
    result = xica.cca(rng.normal(size=(10_000, n, p)), rng.normal(size=(10_000, n, q)), 1, ridge=ridge)
    for test in ("wilks", "permutation")[bool(ridge) :]:
        rate = (result.summary(test, n_permutations=19).p_value <= 0.05).mean()
        print_row(n, f"{p} + {q}", str(ridge), test, f"{rate:.1%}")


def two_lines(*shape):
    x, noise = rng.normal(size=(2, *shape, 1))
    return x, np.where(rng.random(x.shape) < 0.7, 1 + 2 * x + 0.5 * noise, noise - x)


print()
print_header("Samples", "95% intervals that cover, of 2,000: the lowest and highest of 8 terms")
for n in (100, 300):
    table = xica.regression_mixture(*two_lines(2000, n), 2).summary()
    truth = np.tile([0.7, 1, 2, 0.5, 0.3, 0, -1, 1], 2000)
    shares = ((table.ci_low < truth) & (truth < table.ci_high)).groupby(["component", "term"]).mean()
    print_row(n, f"{shares.min():.1%} to {shares.max():.1%}")

tone = pd.read_csv(Path(os.environ["XICA_DATA_DIR"], "tables/tone.csv"))
fits = (xica.regression_mixture(tone["stretchratio"], tone["tuned"], 3, seed=seed) for seed in range(100))
print(f"\ntone, K = 3: {sum(fit.log_likelihood > 238.7 for fit in fits)} of 100 seeds reach 238.8\n")

print_header("Samples", "Seconds for 3 components on two lines, the mean of 3 tables")
for n in (500, 5000, 50_000):
    start = time.perf_counter()
    for _ in range(3):
        xica.regression_mixture(*two_lines(n), 3)
    print_row(n, f"{(time.perf_counter() - start) / 3:.2f}")
