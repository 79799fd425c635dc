"""The number of clusters that `estimators.RBBM` finds in data of known structure."""

import numpy as np
from timing import print_header, print_row

from xica.estimators import RBBM

rng = np.random.default_rng(1)


def blobs(means, counts, widths=1):
    truth, means = np.repeat(np.arange(len(means)), counts), np.array(means)
    return means[truth] + np.broadcast_to(widths, len(means))[truth, None] * rng.normal(
        size=means[truth].shape
    )


CASES = {
    "A long Gaussian": (1, lambda: rng.normal(size=(300, 2)) * [5, 1]),
    "Uniform on a line": (1, lambda: rng.random((200, 1))),
    "Uniform on a square": (1, lambda: rng.random((300, 2))),
    "Student's t, 3 degrees": (1, lambda: rng.standard_t(3, (300, 2))),
    "100 each, 4 deviations apart": (2, lambda: blobs([[0, 0], [4, 0]], 100)),
    "8 each, 8 deviations apart": (3, lambda: blobs([[0, 0], [8, 0], [0, 8]], 8)),
    "One wide and two narrow": (3, lambda: blobs([[0, 0], [8, 0], [8, 3]], [200, 30, 30], [2, 0.4, 0.4])),
    "30 each, in 10 dimensions": (5, lambda: blobs(2 * rng.normal(size=(5, 10)), 30)),
}

print_header("Data", "Clusters", "Found, in 10 samples")
for name, (truth, draw) in CASES.items():
    print_row(name, truth, " ".join(str(RBBM().fit(draw()).n_clusters_) for _ in range(10)))
