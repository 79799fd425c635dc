"""What the choice of an RBBM's beta loses against the best on the path."""

import numpy as np
from timing import print_header, print_row

import xica
from xica.mixtures.slides import example_samples

rng = np.random.default_rng(1)
DRAWS = {
    "The slides' example": lambda n: rng.permutation(example_samples(rng.integers(2**31), n)),
    "Normal": lambda n: rng.normal(size=n),
    "Student's t, 3 degrees": lambda n: rng.standard_t(3, size=n),
}
print_header("h = P = 100", "Loss of plain NIC", "Loss of best()")
for name, draw in DRAWS.items():
    losses = []
    for _ in range(5):
        path = xica.rbbm_path(draw(100), 100, np.geomspace(0.02, 200, 25), split_tol=10)
        true = path.log_density(fresh := draw(5000)).mean(axis=-1)
        losses.append(true.max() - [true[np.nanargmin(path.nic)], path.best().log_density(fresh).mean()])
    print_row(name, *(f"{loss:.2f}" for loss in np.mean(losses, axis=0)))
