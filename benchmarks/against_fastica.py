"""Milliseconds for one ordinary problem, beside scikit-learn's FastICA at tol=1e-5.

Each figure is the median over three mixtures, of Laplace, Student and sparse sources. The calls take turns.
"""

import functools

import numpy as np
from sklearn.decomposition import FastICA
from timing import best_ms, print_header, print_row

import xica

SHAPES = [
    *((3, 500), (4, 2500), (7, 1200), (10, 2500), (14, 3000), (24, 2000)),
    *((3, 20_000), (6, 9000), (11, 15_000), (20, 7000), (4, 100_000), (32, 100_000)),
]
SOURCES = [
    lambda rng, shape: rng.laplace(size=shape),
    lambda rng, shape: rng.standard_t(4, shape),
    lambda rng, shape: rng.standard_normal(shape) * (rng.random(shape) < 0.5),
]


def compare(shape, draw):
    rng = np.random.default_rng(shape)
    X = rng.standard_normal((shape[0], shape[0])) @ draw(rng, shape)
    calls = [
        functools.partial(FastICA(tol=1e-5, max_iter=1000, random_state=0).fit_transform, X.T.copy()),
        functools.partial(xica.auxica, X, contrast="logcosh", tol=1e-5),
        functools.partial(xica.auxica, X),
    ]
    theirs, logcosh, default = np.min([[best_ms(call, 0.1) for call in calls] for _ in range(3)], axis=0)
    return theirs, logcosh, default, theirs / logcosh, theirs / default


print_header("Shape", "FastICA", "Log cosh", "Default", "FastICA / log cosh", "FastICA / default")
for shape in SHAPES:
    *times, logcosh, default = np.median([compare(shape, draw) for draw in SOURCES], axis=0)
    print_row("{} x {:,}".format(*shape), *times, f"{logcosh:.2f}", f"{default:.2f}")
