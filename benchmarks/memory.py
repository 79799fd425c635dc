"""The peak memory of a new process on 100 MB of input, with and without compiling. Linux only."""

import json
import os
import subprocess
import sys
import tempfile

from timing import print_header, print_row

PROCESS = """
import json, resource, sys
import numpy as np, xica
shape, dtype, order = json.loads(sys.argv[1])
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
idle = peak()
X = np.empty(shape, dtype, order)
values = X.ravel("K").view(X.real.dtype)
np.random.default_rng(0).standard_exponential(out=values, dtype=values.dtype)
xica.auxica(X, max_iter=2, tol=0)
print((peak() - idle) / X.nbytes)
"""
CASES = [
    ((6250, 2, 1000), "complex64", "C"),
    ((2100, 6, 1000), "complex64", "C"),
    ((1570, 8, 1000), "complex64", "C"),
    ((8, 790_000), "complex128", "F"),
    ((130_000, 4, 50), "float32", "C"),
    ((64, 200_000), "float64", "C"),
]

print_header("Input", "Compiling", "Later")
for case in CASES:
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", PROCESS, json.dumps(case)]
        environment = os.environ | {"XICA_CACHE_DIR": cache}
        cold, warm = (json.loads(subprocess.check_output(command, env=environment)) for _ in range(2))
    shape, dtype, order = case
    name = f"{shape} {dtype}{', transposed view' * (order == 'F')}"
    print_row(name, cold, warm)
