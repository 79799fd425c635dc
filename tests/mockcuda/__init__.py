"""Real CuPy on a mock CUDA API, for machines with no GPU.

    python -m tests.mockcuda script.py
    python -m tests.mockcuda -m pytest -m gpu tests/metrics

g++ builds every kernel, CuPy's and xica's. NumPy stands in for cuBLAS, cuSOLVER, cuFFT, sorting and
`cupy.random`. Errors and counts of operations are therefore CuPy's own. There are two devices, and all work
is done at once, so the mock shows nothing about time, concurrent streams, NVIDIA's own numerics, CUB
reductions or DLPack. It needs Linux on x86-64.

    with mockcuda.counting() as tally:
        xica.auxica(X)
    print(tally.operations, tally.waits, tally.report())
"""

import os

from .tally import counting

__all__ = ["counting", "is_active"]


def is_active():
    return "XICA_MOCK_BUILD" in os.environ
